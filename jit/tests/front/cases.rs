//! The kernels in `cases/` check themselves, and leave the line of a check that failed in `out[0]`.

use std::fs;
use std::path::Path;

use petrary_jit::builtins;
use petrary_jit::interp::{InterpretedArgument, InterpretedLaunch};
use petrary_jit::ir::{Binary, Element, KernelParamKind, Module, Number, Op, Space, Type};

use crate::support::*;

fn header<'a>(source: &'a str, key: &str) -> Option<&'a str> {
    source.lines().find_map(|line| line.strip_prefix("// ")?.strip_prefix(key)?.strip_prefix(": "))
}

#[test]
fn every_check_holds() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/front/cases");
    let [check, cuda_check] =
        ["check.h", "check.cuh"].map(|name| fs::read_to_string(folder.join(name)).unwrap());
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut failures = Vec::new();
    for path in paths {
        let Some(language @ ("cl" | "cu")) = path.extension().and_then(|it| it.to_str()) else {
            continue;
        };
        let source = fs::read_to_string(&path).unwrap();
        let options = format!("-x {language} -Werror {}", header(&source, "options").unwrap_or(""));
        let sizes = |text: &str| {
            text.split(',').map(|size| size.trim().parse().unwrap()).collect::<Vec<u64>>()
        };
        let (global, local) = header(&source, "launch").unwrap_or("1 / 1").split_once('/').unwrap();
        let words = header(&source, "words").map_or(8, |words| words.parse().unwrap());
        match translate(
            &source,
            &options,
            &[("src/check.h", &check), ("src/check.cuh", &cuda_check)],
        ) {
            Err(errors) => failures.push(format!("{}:\n{errors}", path.display())),
            Ok(translation) => {
                match run(
                    &translation.module,
                    InterpretedLaunch::new(&sizes(global), &sizes(local)),
                    words,
                )[0]
                {
                    0 => {}
                    line => failures.push(format!("{}:{line}", path.display())),
                }
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn parameters_of_every_kind_arrive() {
    let module = build(
        "typedef struct { char tag; float4 v; int list[3]; } Settings;
        int sum(Settings s) { s.list[0] += 100; return s.list[0] + s.list[2]; }
        kernel void inner(global int *out, Settings s, short3 v) { s.tag++; out[1] = s.tag + v.z; }
        kernel __attribute__((reqd_work_group_size(1, 1, 1)))
        void k(global int *out, Settings s, short3 v, local float scratch[],
               constant uchar *table, char c) {
            scratch[1] = s.v.y;
            out[0] = sum(s) + s.list[table[0]] + scratch[1] + c;
            inner(out, s, v);
            out[2] = s.tag;
        }",
    );
    let signature = &module.kernels[1].signature;
    let described: Vec<_> =
        signature.params.iter().map(|param| (param.type_name.as_str(), param.kind)).collect();
    let expected = [
        ("global int *", KernelParamKind::Buffer(Space::Global, Element::Numbers(Number::I32, 1))),
        ("Settings", KernelParamKind::Value(Element::Opaque { size: 48, align: 16 })),
        ("short3", KernelParamKind::Value(Element::Numbers(Number::I16, 3))),
        ("local float *", KernelParamKind::Local(Element::Numbers(Number::F32, 1))),
        (
            "constant uchar *",
            KernelParamKind::Buffer(Space::Constant, Element::Numbers(Number::U8, 1)),
        ),
        ("char", KernelParamKind::Value(Element::Numbers(Number::I8, 1))),
    ];
    assert_eq!((&described[..], signature.required_group_size), (&expected[..], Some([1, 1, 1])));
    let settings =
        [7, 0, 0, 0, 0, 2000f32.to_bits(), 0, 0, 1, 20, 3, 0].map(u32::to_le_bytes).concat();
    let vector = InterpretedArgument::Value(vec![0, 0, 0, 0, 30, 0, 0, 0]);
    let mut arguments = [
        buffer(0..3, 4),
        InterpretedArgument::Value(settings),
        vector,
        InterpretedArgument::Local(8),
        buffer([1], 1),
        InterpretedArgument::Value(vec![255]),
    ];
    launch(&module, InterpretedLaunch::new(&[1], &[1]), &mut arguments);
    assert_eq!(numbers(&arguments[0], 4), [2123, 38, 7]);
}

fn count(module: &Module, test: impl Fn(&Op) -> bool) -> usize {
    let mut count = 0;
    for function in &module.functions {
        function.body.walk(&mut |inst| count += usize::from(test(&inst.op)));
    }
    count
}

#[test]
fn only_signed_arithmetic_promises_not_to_wrap() {
    let promises = |ty: &str| {
        let module = build(&format!("kernel void k(global {ty} *out, {ty} a) {{ *out = a + 1; }}"));
        count(&module, |op| *op == Op::Binary { op: Binary::Add, no_wrap: true })
    };
    assert_eq!(["int", "long", "uint", "int2"].map(promises), [1, 1, 0, 0]);
}

#[test]
fn contraction_follows_the_pragma_and_its_scope() {
    let module = build(
        "kernel void k(global float *x) {
            { _Pragma(\"OPENCL FP_CONTRACT OFF\") x[0] = x[1] * x[2] + x[3]; x[1] += x[2] * x[3]; }
            x[0] -= x[1] * x[2];
        }",
    );
    assert_eq!(count(&module, |op| *op == Op::MulAdd), 1);
}

#[test]
fn a_program_holds_only_what_its_kernels_reach() {
    let module = build(
        "constant int unused[2] = {1, 2};
        float spare(float x) { printf(\"%f\", x); return tgamma(spare(x)); }
        kernel void k(global float4 *x) { x[0] = exp(x[0]) + exp(x[1]); }",
    );
    assert_eq!((module.functions.len(), module.variables.len()), (2, 0));
}

#[test]
fn a_library_function_is_imported_once() {
    let mut module = Module::default();
    let pown = builtins::import(&mut module, "pown", &[Type::F64, Type::I32]).unwrap();
    let functions = module.functions.len();
    assert_eq!(builtins::import(&mut module, "pown", &[Type::F64, Type::I32]), Some(pown));
    assert_eq!(builtins::import(&mut module, "sin", &[Type::I32]), None);
    assert_eq!(builtins::import(&mut module, "sine", &[Type::F32]), None);
    assert_eq!((module.functions.len(), &module[pown].results[..]), (functions, &[Type::F64][..]));
    assert!(petrary_jit::ir::verify(&module).is_ok());
}
