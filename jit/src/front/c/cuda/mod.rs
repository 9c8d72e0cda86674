//! The parser of CUDA C.

#![expect(dead_code)]

mod evaluate;
mod library;

use super::ast::TypedAst;
use super::context::FrontContext;
use super::preprocess::Preprocessed;

pub fn run(cx: &mut FrontContext, input: Preprocessed, program: TypedAst) -> TypedAst {
    cx.error(input.tokens[0].span(), "CUDA C is not supported");
    program
}
