//! The worker: the one process that loads an OpenCL driver.

fn main() {
    link::serve(oclmatrix_opencl::OpenCl)
}
