//! The built-in functions outside maths, on the interpreter and on every device, against arithmetic
//! on the host.
//!
//! Vendors' compilers are slow, so all checks of a test make one kernel; those with `double` make a
//! second.

mod conversions;
mod floats;
mod integers;
mod memory;
mod numbers;

use std::fmt::Write;
use std::sync::LazyLock;

use numbers::{Number, Ty};
use petrary::Source;
use test_support::Executor;

use crate::support::execute_rows;

const ITEMS: usize = 160;
const WIDTHS: [usize; 6] = [1, 2, 3, 4, 8, 16];
/// The words of global memory that each work-item has as `own`.
const OWN_WORDS: usize = 64;

/// What one lane of a result must be.
#[derive(Clone, Copy, Debug)]
enum Expected {
    Any,
    /// An integer, wrapped to the result's type.
    Int(i128),
    /// Exactly this number, including the sign of a zero.
    Float(f64),
    /// A number, and how far from it a result may be.
    Near(f64, f64),
}

/// Computes the expected lanes from the lanes of `a`, `b` and `c`.
type Reference = Box<dyn Fn([&[Number]; 3]) -> Vec<Expected>>;

/// An expression of `a`, `b` and `c` to check. `from` is the type and lane count of all three
/// operands, and `to` those of the result.
struct Check {
    expression: String,
    from: (Ty, usize),
    to: (Ty, usize),
    reference: Reference,
}

impl Check {
    /// Creates a check in which each lane of the result depends on the same lane of the operands.
    fn by_lane(
        expression: impl Into<String>,
        [from, to]: [Ty; 2],
        lanes: usize,
        reference: impl Fn([Number; 3]) -> Expected + 'static,
    ) -> Self {
        let each = move |operands: [&[Number]; 3]| {
            (0..lanes).map(|at| reference(operands.map(|x| x[at]))).collect()
        };
        Self {
            expression: expression.into(),
            from: (from, lanes),
            to: (to, lanes),
            reference: Box::new(each),
        }
    }

    fn needs_double(&self) -> bool {
        self.from.0 == Ty::DOUBLE || self.to.0 == Ty::DOUBLE
    }

    /// Returns the index in the inputs at which a work-item's operand starts.
    fn operand(&self, item: usize, index: usize) -> usize {
        ((self.from.0.index() * ITEMS + item) * 3 + index) * 16
    }

    /// Describes the first wrong result. Each work-item's row starts with this check's lanes.
    fn first_failure<'a>(
        &self,
        inputs: &[Number],
        mut rows: impl Iterator<Item = &'a [u64]>,
    ) -> Option<String> {
        let Self { expression, from: (from, from_lanes), to: (to, to_lanes), reference } = self;
        let mut expects_something = false;
        for item in 0..ITEMS {
            let operands =
                [0, 1, 2].map(|index| &inputs[self.operand(item, index)..][..*from_lanes]);
            let expected = reference(operands);
            assert_eq!(expected.len(), *to_lanes, "{expression}");
            expects_something |= expected.iter().any(|lane| !matches!(lane, Expected::Any));
            let lanes = &rows.next().expect("each work-item has a row")[..*to_lanes];
            let found = Vec::from_iter(lanes.iter().map(|&bits| Number { ty: *to, bits }));
            if !expected.iter().zip(&found).all(|(expected, &found)| expected.admits(found)) {
                return Some(format!(
                    "{expression} of {from} {operands:?} gives {found:?}, not {expected:?}"
                ));
            }
        }
        assert!(expects_something, "{expression} accepts any result");
        None
    }
}

impl Expected {
    fn admits(self, result: Number) -> bool {
        match self {
            Self::Any => true,
            Self::Int(value) => result.int() == result.ty.wrap(value),
            Self::Float(value) | Self::Near(value, _) if value.is_nan() => result.float().is_nan(),
            Self::Float(value) | Self::Near(value, _) if result.ty.may_flush(value) => true,
            Self::Float(value) => result.float().to_bits() == value.to_bits(),
            Self::Near(value, distance) => {
                let [result, value] = [result.float(), value].map(|x| {
                    x.clamp(-result.ty.infinity_stand_in(), result.ty.infinity_stand_in())
                });
                (result - value).abs() <= distance
            }
        }
    }
}

/// Writes a kernel in which each work-item stores the bits of all its results in a row. A loop
/// stores them eight at a time, since lavapipe's compiler is slow on many stores and on large
/// arrays.
fn source(checks: &[Check], row: usize) -> Source {
    let mut text = format!(
        "#define FLUSH for (ulong n = 0; n < 8 * get_work_dim(); \
            n++) *out++ = shuffle(results, (ulong2)n).x;
        kernel void k(global ulong *in, global ulong *out) {{
            size_t i = get_global_id(0);
            in += i * 48;
            out += i * {};
            global void *own = out + {row};
            ulong8 results = 0;\n",
        row + OWN_WORDS
    );
    let mut next = 0..;
    for group in checks.chunk_by(|a, b| a.from == b.from) {
        let (ty, lanes) = group[0].from;
        let start = |index| group[0].operand(0, index);
        let lane = |at| format!("as_{ty}(({})in[{at}])", ty.unsigned());
        let [a, b, c] = [0, 1, 2]
            .map(|index| (start(index)..).take(lanes).map(lane).collect::<Vec<_>>().join(", "));
        _ = writeln!(
            text,
            "{{ typedef {} T; T a = (T)({a}), b = (T)({b}), c = (T)({c});",
            ty.vector(lanes)
        );
        for &Check { ref expression, to: (ty, lanes), .. } in group {
            _ = write!(text, "{{ {} r = {expression};", ty.vector(lanes));
            for (lane, at) in (0..lanes).zip(&mut next) {
                let pick = if lanes == 1 { String::new() } else { format!(".s{lane:x}") };
                let flush = if at % 8 == 7 { "FLUSH" } else { "" };
                _ = write!(text, " results.s{} = as_{}(r{pick}); {flush}", at % 8, ty.unsigned());
            }
            text += " }\n";
        }
        text += "}\n";
    }
    Source::new("builtins.cl", format!("{text} FLUSH }}"))
}

/// Runs the checks, and reports each one that fails.
fn check_all(executor: Executor, checks: impl IntoIterator<Item = Check>) {
    static INPUTS: LazyLock<Vec<Number>> =
        LazyLock::new(|| Ty::ALL.into_iter().flat_map(|ty| ty.samples(ITEMS * 48)).collect());
    let words: Vec<u64> = INPUTS.iter().map(|number| number.bits).collect();
    let (mut with_double, others): (Vec<_>, Vec<_>) =
        checks.into_iter().partition(Check::needs_double);
    if !executor.has_f64() {
        with_double.clear();
    }
    let mut failures = Vec::new();
    for checks in [others, with_double].into_iter().filter(|checks| !checks.is_empty()) {
        let row = checks.iter().map(|check| check.to.1).sum::<usize>() / 8 * 8 + 8;
        let stride = row + OWN_WORDS;
        let results = execute_rows(executor, &source(&checks, row), ITEMS, &words, ITEMS * stride);
        let mut start = 0;
        for check in &checks {
            failures.extend(check.first_failure(&INPUTS, results[start..].chunks(stride)));
            start += check.to.1;
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
