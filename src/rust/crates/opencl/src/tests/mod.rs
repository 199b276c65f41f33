mod gate;
mod kernels;
