//! The entry point for users' own kernels. R code has checked each argument against its parameter.

use crate::attributes::{Attributes, Inherited};
use crate::decode::{Decoded, FromR};
use crate::{holder, operand::value_of, r, session::call};
use extendr_api::prelude::*;
use ops::{BufferId, CustomArgument, CustomKernel, Scalar};

/// How a kernel declares a parameter.
#[derive(Clone, Copy, PartialEq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
enum Parameter {
    In,
    Out,
    Local,
    Double,
    Float,
    #[serde(alias = "uint")]
    Int,
    #[serde(alias = "ulong")]
    Long,
}
impl Decoded for Parameter {}

// `kernel` is its source, its name and its extensions. `sizes` are global, and then local.
#[extendr]
fn rust_run_kernel(kernel: Vec<String>, parameters: Robj, arguments: Robj, sizes: Robj) -> Robj {
    let [source, name, extensions @ ..] = &kernel[..] else { unreachable!("R code passes both") };
    let [global, local] = [0, 1].map(|at| {
        let counts = r::elements(&sizes)[at].as_real_slice().unwrap_or_default();
        counts.iter().map(|&count| count as usize).collect()
    });
    let (source, name, extensions) = (source.clone(), name.clone(), extensions.into());
    let mut kernel =
        CustomKernel { source, name, extensions, arguments: Vec::new(), global, local };
    call(|engine| {
        let (mut values, mut outputs) = (Vec::new(), Vec::new());
        let parameters = r::elements(&parameters).iter().map(Parameter::from_r);
        for (parameter, x) in parameters.zip(r::elements(&arguments)) {
            let scalar = |bytes: &[u8]| CustomArgument::Scalar(bytes.into());
            let number = || x.as_real_slice().expect("R code passes a double")[0];
            kernel.arguments.push(match parameter {
                Parameter::In | Parameter::Out => {
                    values.push((value_of(engine, x)?, parameter == Parameter::Out));
                    outputs.extend((parameter == Parameter::Out).then_some(x));
                    CustomArgument::Buffer(BufferId(values.len() as u64 - 1))
                }
                Parameter::Local => CustomArgument::Local(number() as usize),
                Parameter::Double => scalar(&number().to_ne_bytes()),
                Parameter::Float => scalar(&f32::from_double(number()).to_ne_bytes()),
                Parameter::Int => scalar(&(number() as i64 as i32).to_ne_bytes()),
                Parameter::Long => scalar(&(number() as i64).to_ne_bytes()),
            });
        }
        let mut results = Vec::new();
        for (value, x) in engine::custom::run(engine, &kernel, &values)?.into_iter().zip(outputs) {
            let attributes =
                Attributes { dim: r::dim(x), operands: &[x], inherited: Inherited::Names };
            results.push(Robj::clone(&*holder::object(value, attributes)?));
        }
        Ok(List::from_values(results))
    })
}

extendr_module! {
    mod kernels;
    fn rust_run_kernel;
}
