//! Turns the arguments of entry points into Rust's types, so that no text gets past the bridge.
//!
//! Through serde, a named list gives a structure. An enum comes from the name or the index of a
//! variant, or from a list of one whose name is the variant's. Only our own R code calls entry
//! points, so an argument that does not fit is a bug.

use crate::r;
use extendr_api::prelude::*;
use ops::map::{Margin, Reduction};
use serde::de::value::{Error, MapAccessDeserializer, MapDeserializer};
use serde::de::{self, Deserialize, Deserializer, IntoDeserializer, Visitor};

pub trait FromR<'a> {
    fn from_r(x: &'a Robj) -> Self;
}

impl<'a> FromR<'a> for &'a Robj {
    fn from_r(x: &'a Robj) -> Self {
        x
    }
}

impl<'a> FromR<'a> for &'a [Robj] {
    fn from_r(x: &'a Robj) -> Self {
        r::elements(x)
    }
}

/// NULL is `None`.
impl<'a, T: FromR<'a>> FromR<'a> for Option<T> {
    fn from_r(x: &'a Robj) -> Self {
        (!x.is_null()).then(|| T::from_r(x))
    }
}

/// Marks a type that [`FromR`] makes through serde.
pub trait Decoded {}
impl Decoded for bool {}
impl Decoded for usize {}
impl Decoded for &str {}
impl Decoded for Margin {}
impl Decoded for Reduction {}
impl Decoded for ops::Element {}
impl Decoded for ops::Task {}

impl<'a, T: Decoded + Deserialize<'a>> FromR<'a> for T {
    fn from_r(x: &'a Robj) -> Self {
        T::deserialize(Decoder(x)).unwrap_or_else(|error| panic!("an argument is wrong: {error}"))
    }
}

struct Decoder<'a>(&'a Robj);

impl<'a> Decoder<'a> {
    #[inline(never)]
    fn number(&self) -> Option<f64> {
        self.0.as_real().or(self.0.as_integer().map(f64::from))
    }

    #[inline(never)]
    fn fields(&self) -> impl de::MapAccess<'a, Error = Error> {
        let values = r::elements(self.0).iter().map(Decoder);
        MapDeserializer::new(r::names(self.0).into_iter().zip(values))
    }
}

impl<'a> IntoDeserializer<'a> for Decoder<'a> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'a> Deserializer<'a> for Decoder<'a> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        match (r::text(self.0), self.0.as_bool(), self.number()) {
            (Some(text), ..) => visitor.visit_borrowed_str(text),
            (_, Some(flag), _) => visitor.visit_bool(flag),
            (.., Some(number)) if number == number as u64 as f64 => {
                visitor.visit_u64(number as u64)
            }
            (.., Some(number)) => visitor.visit_f64(number),
            _ => visitor.visit_map(self.fields()),
        }
    }

    fn deserialize_enum<V: Visitor<'a>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        match (r::text(self.0), self.number()) {
            (Some(name), _) => visitor.visit_enum(name.into_deserializer()),
            (_, Some(index)) => visitor.visit_enum((index as u32).into_deserializer()),
            _ => visitor.visit_enum(MapAccessDeserializer::new(self.fields())),
        }
    }

    serde::forward_to_deserialize_any! {
        <V: Visitor<'a>>
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
        unit_struct newtype_struct seq tuple tuple_struct map struct identifier ignored_any
    }
}
