//! SPIR-V as a source. The cases in `tests/cases` also run as the SPIR-V that clang makes of them.

mod damage;
mod images;
mod kernels;
mod shaders;
