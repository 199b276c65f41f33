//! The operations on OpenCL. Each family has a folder with its kernels, and with the code that
//! plans their launches. [`runtime`] builds, runs and checks those, and knows no family.

mod device;
mod families;
mod runtime;
#[cfg(test)]
mod tests;

mod distance;
mod eigen;
mod factor;
mod gemm;
mod groups;
mod map;
mod random;
mod selection;
mod sort;
mod transpose;

pub use device::OpenCl;
