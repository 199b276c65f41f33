mod gate;
mod kernels;
mod split;
