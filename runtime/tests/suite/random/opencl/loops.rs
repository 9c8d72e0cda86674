//! Random kernels of the shapes that the forms of `cpu` rewrite: loops that accumulate in memory or
//! walk along rows, and arithmetic on vectors. They share no memory, so every form can run them.
//!
//! Each work-item writes only its own slab of `x` and of `y`, which may be one buffer.

use fastrand::Rng;
use petrary::{Device, Range, Source, Untyped};
use petrary_jit::front::c::{NoFiles, translate};
use petrary_jit::interp::{self, InterpretedArgument, InterpretedLaunch};
use petrary_jit::ir::{Module, verify};
use petrary_target::target::{CodeFormat, TargetSpec};
use test_support::{device_test, in_every_form, seeds};

/// The elements that a work-item has of each buffer.
const SLAB: usize = 96;
/// The most iterations of a loop. An index is at most twice that, plus a small constant.
const MAX_COUNT: u32 = 40;

#[derive(Clone, Copy)]
struct Element {
    name: &'static str,
    bytes: usize,
    is_float: bool,
}

const ELEMENTS: [Element; 6] = [
    Element { name: "uint", bytes: 4, is_float: false },
    Element { name: "float", bytes: 4, is_float: true },
    Element { name: "ulong", bytes: 8, is_float: false },
    Element { name: "double", bytes: 8, is_float: true },
    Element { name: "uint", bytes: 4, is_float: false },
    Element { name: "uchar", bytes: 1, is_float: false },
];

struct LoopKernel {
    text: String,
    element: Element,
    global: [usize; 3],
    local: [usize; 3],
    count: u32,
    /// Whether `x` and `y` are one buffer.
    is_aliased: bool,
    /// The first contents of `x`, `y` and `in`.
    buffers: [Vec<u8>; 3],
}

struct LoopWriter {
    rng: Rng,
    element: Element,
}

impl LoopWriter {
    fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.rng.usize(..choices.len())]
    }

    /// Returns an element of one of these arrays, at a fixed place or at one that moves with `i`.
    fn place(&mut self, arrays: &[&str]) -> String {
        let array = self.pick(arrays);
        let moving = self.pick(&["", "", "i + ", "i + ", "i + ", "2 * i + "]);
        format!("{array}({moving}{})", self.rng.usize(..3))
    }

    fn scalar(&mut self, depth: u32) -> String {
        if depth == 0 {
            return match self.rng.usize(..8) {
                0 => "(T)i".into(),
                1 => "total".into(),
                _ => self.place(&["X", "Y", "ROW", "ROW", "ALL"]),
            };
        }
        let [a, b] = [depth - 1, 0].map(|depth| self.scalar(depth));
        let operator = self.operator();
        format!("({a} {operator} {b})")
    }

    fn operator(&mut self) -> &'static str {
        self.pick(if self.element.is_float { &["+", "-"] } else { &["+", "-", "^", "*", "|"] })
    }

    fn scalar_statement(&mut self) -> String {
        let depth = self.rng.u32(..2);
        let value = self.scalar(depth);
        let place = self.place(&["X", "Y"]);
        let operator = self.operator();
        let test = format!("if ({} > {})", self.scalar(0), self.scalar(0));
        match self.rng.usize(..12) {
            0..4 => format!("{place} {operator}= {value};"),
            4..6 => format!("{place} = {value};"),
            6..9 => format!("total {operator}= {value};"),
            9 => format!("{test} {place} = {value};"),
            10 => format!("{test} {};", self.pick(&["break", "continue", "return"])),
            _ => format!("for (int j = 0; j < n % 5; j++) {place} {operator}= ROW(j);"),
        }
    }

    fn scalar_loop(&mut self) -> String {
        let counter = self.pick(&["int", "int", "uint", "long", "size_t"]);
        let first = self.pick(&["0", "0", "1", "id % 3"]);
        let limit = self.pick(&["n", "n", "n - id % 4", "37", "n / 8"]);
        let body = Vec::from_iter((0..self.rng.usize(1..=3)).map(|_| self.scalar_statement()));
        format!("for ({counter} i = {first}; i < {limit}; i++) {{ {} }}", body.join(" "))
    }

    fn vector(&mut self, width: usize, depth: u32) -> String {
        if depth == 0 {
            return match self.rng.usize(..8) {
                0 => format!("vload{width}(0, &ROW(i + {}))", self.rng.usize(..3)),
                1 => format!("vload{width}(0, &ALL(i))"),
                2 => format!("(V)({})", self.scalar(0)),
                3 => format!(
                    "(V)({})",
                    Vec::from_iter((0..width).map(|it| it.to_string())).join(", ")
                ),
                _ => self.pick(&["a", "b"]).into(),
            };
        }
        let [a, b] = [(); 2].map(|()| self.vector(width, depth - 1));
        match (self.rng.usize(..9), self.element.is_float) {
            (0, _) => {
                let lanes = (0..width).map(|_| format!("{:x}", self.rng.usize(..width)));
                format!("({a}).s{}", String::from_iter(lanes))
            }
            (1, _) => format!("({a} < {b} ? a : b)"),
            (2, false) => format!("rotate({a}, (V)({}))", self.rng.u32(..9) * self.rng.u32(1..9)),
            (3, false) => format!("bitselect({a}, {b}, b)"),
            (4, false) => format!("(~{a} & {b})"),
            (2, true) => format!("fma({a}, (V)(0.25f), {b})"),
            (3, true) => format!("sqrt(fabs({a}))"),
            (5, _) => format!("CONVERT(V)(convert_long{width}(convert_int{width}(ALL_VECTOR)))"),
            _ => format!("({a} {} {b})", self.operator()),
        }
    }

    fn vector_loop(&mut self) -> String {
        let width = [4, 8, 8, 16][self.rng.usize(..4)];
        let [a, b] = [(); 2].map(|()| self.vector(width, 2));
        let branch = self.pick(&["", "", "if (i % 3)", "if (any(a < b))"]);
        let lane = self.rng.usize(..width);
        let name = self.element.name;
        format!(
            "{{
#define V {name}{width}
#define ALL_VECTOR vload{width}(0, &ALL(i + 1))
    V a = vload{width}(0, &ROW(5)), b = (V)(total);
    for (int i = 0; i < n / 4; i++) {{
        a = {a};
        {branch} b = {b};
    }}
    total += a.s{lane:x};
    T both[{width}];
    vstore{width}(a + b, 0, both);
    for (int i = 0; i < {width}; i++) X(i + 7) = both[i];
#undef V
#undef ALL_VECTOR
}}"
        )
    }

    fn values(&mut self, count: usize) -> Vec<u8> {
        let value = |_| {
            let number = f64::from(self.rng.i32(-64..64)) / 8.0;
            let bits = match self.element {
                Element { is_float: false, .. } => self.rng.u64(..),
                Element { bytes: 4, .. } => (number as f32).to_bits().into(),
                _ => number.to_bits(),
            };
            bits.to_le_bytes().into_iter().take(self.element.bytes)
        };
        (0..count).flat_map(value).collect()
    }
}

impl LoopKernel {
    fn new(seed: u64) -> Self {
        let element = ELEMENTS[seed as usize % ELEMENTS.len()];
        let mut writer = LoopWriter { rng: Rng::with_seed(seed), element };
        let shapes = [[1, 1, 1], [1, 1, 1], [2, 5, 1], [4, 4, 2], [16, 1, 1], [1, 9, 1], [3, 1, 8]];
        let local: [usize; 3] = shapes[writer.rng.usize(..shapes.len())];
        let along = writer.rng.usize(..3);
        let mut global = local;
        global[along] *= writer.rng.usize(1..=70usize.div_ceil(local.iter().product()));
        let items: usize = global.iter().product();
        let id = writer
            .pick(&["get_global_id(d)", "get_group_id(d) * get_local_size(d) + get_local_id(d)"]);
        // A slab is either one run of elements, or interleaved with the others.
        let index = if writer.rng.bool() {
            format!("id * {SLAB} + (k)")
        } else {
            format!("(k) * {items} + id")
        };
        let parts = (0..3).map(|_| {
            if writer.rng.usize(..3) == 0 { writer.vector_loop() } else { writer.scalar_loop() }
        });
        let body = Vec::from_iter(parts).join("\n");
        let [width, height, _] = global;
        let text = format!(
            "#pragma OPENCL FP_CONTRACT OFF
typedef {} T;
#define JOIN(a, b) a##b
#define CONVERT(type) JOIN(convert_, type)
#define ID(d) (int)({id})
#define X(k) x[{index}]
#define Y(k) y[{index}]
#define ROW(k) in[id * stride + (k)]
#define ALL(k) in[k]
kernel void k(global T *x, global T *y, global const T *in, int n, int stride) {{
#ifdef ALIASED
y = x;
#endif
int id = (ID(2) * {height} + ID(1)) * {width} + ID(0);
T total = 1;
{body}
Y({SLAB} - 1) = total;
}}\n",
            element.name
        );
        Self {
            text,
            element,
            global,
            local,
            count: writer.rng.u32(4..=MAX_COUNT),
            is_aliased: writer.rng.usize(..4) == 0,
            buffers: [(); 3].map(|()| writer.values(items * SLAB)),
        }
    }

    fn module(&self) -> Module {
        let target = TargetSpec::modest(CodeFormat::OpenClC);
        let options = if self.is_aliased { "-w -DALIASED" } else { "-w" };
        translate("loops.cl", self.text.as_bytes(), options, &target, &mut NoFiles)
            .unwrap_or_else(|errors| panic!("{}\n{}", errors[0], self.text))
            .module
    }

    fn interpret(&self) -> Vec<u8> {
        let module = self.module();
        let mut arguments = Vec::from(self.buffers.clone().map(InterpretedArgument::Buffer));
        arguments.extend(
            [self.count, SLAB as u32].map(|it| InterpretedArgument::Value(it.to_le_bytes().into())),
        );
        let [global, local] = [self.global, self.local].map(|sizes| sizes.map(|size| size as u64));
        interp::run(
            verify(&module).unwrap(),
            "k",
            InterpretedLaunch::new(&global, &local),
            &mut arguments,
        )
        .unwrap_or_else(|error| panic!("{error}\n{}", self.text));
        let [InterpretedArgument::Buffer(x), InterpretedArgument::Buffer(y), ..] = &arguments[..]
        else {
            unreachable!("the arguments keep their kinds")
        };
        [&x[..], y].concat()
    }

    fn launch(&self, device: &Device) -> petrary::Result<Vec<u8>> {
        let options = "-w -cl-fp32-correctly-rounded-divide-sqrt";
        let kernel =
            device.build(&Source::new("loops.cl", &self.text).options(options))?.kernel("k")?;
        let [x, y, input] = self.buffers.each_ref().map(|bytes| device.buffer(bytes).unwrap());
        let second = if self.is_aliased { &x } else { &y };
        let queue = device.queue()?;
        let range = Range::from(self.global).in_groups_of(self.local);
        let [first, second, input] = [&x, second, &input].map(|buffer| Untyped(buffer));
        // SAFETY: the interpreter has shown that the kernel stays in range.
        unsafe {
            queue.launch(
                range,
                &kernel,
                &[&first, &second, &input, &(self.count as i32), &(SLAB as i32)],
            )
        }?;
        Ok([queue.read(&x)?, queue.read(&y)?].concat())
    }

    /// Returns the first element that differs. The bits of a NaN are unspecified.
    fn difference(&self, found: &[u8], expected: &[u8]) -> Option<usize> {
        let is_nan = |bytes: &[u8]| match (
            self.element.is_float,
            bytes.first_chunk(),
            bytes.first_chunk(),
        ) {
            (true, Some(&double), _) => f64::from_le_bytes(double).is_nan(),
            (true, _, Some(&float)) => f32::from_le_bytes(float).is_nan(),
            _ => false,
        };
        let mut pairs = found.chunks(self.element.bytes).zip(expected.chunks(self.element.bytes));
        pairs.position(|(a, b)| a != b && !(is_nan(a) && is_nan(b)))
    }
}

fn check(usual_seeds: std::ops::Range<u64>, devices: &[(&str, Device)]) {
    for seed in seeds(usual_seeds) {
        let kernel = LoopKernel::new(seed);
        if kernel.element.name == "double" && !devices[0].1.limits().f64 {
            continue;
        }
        let expected = kernel.interpret();
        for (name, device) in devices {
            let LoopKernel { text, global, local, count, is_aliased, .. } = &kernel;
            let found = kernel
                .launch(device)
                .unwrap_or_else(|error| panic!("{text}\nseed {seed}: {error}"));
            if let Some(element) = kernel.difference(&found, &expected) {
                panic!(
                    "{text}\nseed {seed}, {name}: element {element} differs ({global:?} in groups of \
                     {local:?}, n = {count}, aliased: {is_aliased})"
                );
            }
        }
    }
}

#[device_test(only(cpu))]
fn every_form_gives_the_interpreters_results(device: &Device) {
    check(0..48, &in_every_form(device));
}

#[test]
#[cfg(target_arch = "x86_64")]
fn every_form_has_code_for_avx512() {
    for seed in seeds(200..224) {
        crate::random::cpu::compile_every_form_for_avx512(&LoopKernel::new(seed).module());
    }
}

/// Other devices keep what a loop accumulates in registers too.
#[device_test(also(cuda_variants))]
fn devices_give_the_interpreters_results(device: &Device) {
    check(100..106, &[("as usual", device.clone())]);
}
