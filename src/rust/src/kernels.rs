//! The entry point for users' own kernels. R code has checked each argument against its parameter.

use crate::holder;
use crate::matrices::value_of;
use crate::r::{self, Look};
use crate::session::call;
use extendr_api::prelude::*;
use ops::{BufferId, ForeignArgument, ForeignCall};

fn scalar(kind: &str, number: f64) -> Vec<u8> {
    match kind {
        "double" => number.to_ne_bytes().into(),
        "float" => <f32 as ops::Scalar>::from_double(number).to_ne_bytes().into(),
        "int" | "uint" => (number as i64 as i32).to_ne_bytes().into(),
        _ => (number as i64).to_ne_bytes().into(),
    }
}

// Each of `kinds` is "in", "out", "local" or a scalar's type. `sizes` are global, and then local.
#[extendr]
fn rust_run_kernel(kernel: Vec<String>, kinds: Vec<String>, arguments: List, sizes: List) -> Robj {
    let sizes = Vec::from_iter(sizes.values().map(|size| {
        Vec::from_iter(size.as_real_slice().unwrap_or_default().iter().map(|&count| count as usize))
    }));
    let [source, name, extensions @ ..] = &kernel[..] else { unreachable!("R code passes both") };
    call(|engine| {
        let (global, local) = (sizes[0].clone(), sizes[1].clone());
        let mut request = ForeignCall {
            source: source.clone(),
            name: name.clone(),
            extensions: extensions.into(),
            arguments: Vec::new(),
            global,
            local,
        };
        let (mut values, mut models) = (Vec::new(), Vec::new());
        for (kind, argument) in kinds.iter().zip(arguments.values()) {
            let number = || argument.as_real_slice().expect("R code passes a double")[0];
            request.arguments.push(match kind.as_str() {
                "in" | "out" => {
                    values.push((value_of(engine, &argument)?, kind == "out"));
                    models.extend((kind == "out").then_some(argument));
                    ForeignArgument::Buffer(BufferId(values.len() as u64 - 1))
                }
                "local" => ForeignArgument::Local(number() as usize),
                kind => ForeignArgument::Scalar(scalar(kind, number())),
            });
        }
        let results = engine.run_foreign(&request, &values)?.into_iter().zip(&models);
        let dressed = results.map(|(value, model)| {
            holder::object(value, Look { dim: r::dim(model), operands: &[model], lend_all: false })
                .map(|object| Robj::clone(&object))
        });
        Ok(List::from_values(dressed.collect::<engine::Result<Vec<_>>>()?).into())
    })
}

extendr_module! {
    mod kernels;
    fn rust_run_kernel;
}
