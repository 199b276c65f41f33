//! Entry points that make values and read them.

use crate::holder::{self, Argument};
use crate::r;
use crate::session::call;
use engine::{Engine, Error, ErrorKind, Result, Value};
use extendr_api::prelude::*;
use ops::Element;

/// The value of `x`, in its own type.
pub fn value_of(engine: &mut Engine, x: &Robj) -> Result<Value> {
    let argument = Argument::new(engine, x)?;
    let element = argument.element.unwrap_or(argument.storage());
    let value = argument.value(engine, element)?;
    engine.convert(&value, element)
}

pub fn dim(rows: usize, cols: usize) -> Robj {
    Robj::from([rows as i32, cols as i32])
}

fn check_room(length: usize, element: Element) -> Result<()> {
    let size = if element.is_real() { 8 } else { 4 };
    ops::memory::check_room(length.saturating_mul(size)).map_err(|fault| {
        Error::new(
            ErrorKind::Memory,
            format!("{length} elements are too many for R to hold: {fault}."),
        )
    })
}

/// An ordinary vector with all of a value's elements.
pub fn download(engine: &mut Engine, value: &Value) -> Result<Robj> {
    check_room(value.length(), value.element())?;
    let mut vector = r::allocate(value.element(), value.length())?;
    holder::fill(engine, value, &[0], value.length(), &mut vector)?;
    Ok(vector)
}

fn element_named(name: &str) -> Element {
    Element::ALL.into_iter().find(|element| element.name() == name).expect("R code checks the type")
}

#[extendr]
fn rust_check_room(length: f64, element: &str) -> Robj {
    call(|_| check_room(length as usize, element_named(element)).map(Robj::from))
}

// `x` is stored as `element` already, unless that is float or double.
#[extendr]
fn rust_make(x: Robj, element: &str, dim: Robj) -> Robj {
    call(|engine| {
        let element = element_named(element);
        let value = Argument::new(engine, &x)?.value(engine, element)?;
        let value = engine.convert(&value, element)?;
        engine.place(&value)?;
        holder::object(value, &dim)
    })
}

#[extendr]
fn rust_download(x: Robj) -> Robj {
    call(|engine| {
        let value = value_of(engine, &x)?;
        download(engine, &value)
    })
}

// The first `rows` rows of the first `cols` columns, where a column is `height` long.
#[extendr]
fn rust_corner(x: Robj, height: f64, rows: usize, cols: usize) -> Robj {
    call(|engine| {
        let value = value_of(engine, &x)?;
        let mut corner = r::allocate(value.element(), rows * cols)?;
        let starts: Vec<usize> = (0..cols).map(|col| col * height as usize).collect();
        holder::fill(engine, &value, &starts, rows, &mut corner)?;
        Ok(corner)
    })
}

#[extendr]
fn rust_describe(x: Robj) -> Robj {
    call(|engine| {
        let value = value_of(engine, &x)?;
        Ok(list!(
            element = value.element().name(),
            device = engine.name_of(engine.place_of(&value))
        )
        .into())
    })
}

#[extendr]
fn rust_synchronize(objects: List) -> Robj {
    call(|engine| {
        let values = objects.values().map(|x| value_of(engine, &x)).collect::<Result<Vec<_>>>()?;
        engine.synchronize(&values).map(Robj::from)
    })
}

extendr_module! {
    mod matrices;
    fn rust_check_room;
    fn rust_make;
    fn rust_download;
    fn rust_corner;
    fn rust_describe;
    fn rust_synchronize;
}
