//! Every function in the specification's lists exists, with the right result, for every type and
//! width.

use crate::support::*;

const SIGNED: &str = "char short int long";
const INTEGERS: &str = "char uchar short ushort int uint long ulong";
const FLOATS: &str = "half float double";
const NUMBERS: &str = "char uchar short ushort int uint long ulong half float double";
const WORDS: &str = "int uint long ulong";
const COLLECTIVE: &str = "int uint long ulong half float double";
const ATOMIC: &str = "int uint long ulong half float double";

const ALL: &[u8] = &[1, 2, 3, 4, 8, 16];
const VECTORS: &[u8] = &[2, 3, 4, 8, 16];
const ONE: &[u8] = &[1];

/// A row of the specification's lists: the element types and widths of `T`, the result, the
/// parameters, and the functions' names, in which `#` is the width and `$` the type.
///
/// `S` is a lane of `T`, and `N` as many `int`s. `I` and `U` are `T`'s signed and unsigned
/// integers, `W` is twice as wide, and `R` is the result of a relation. Other marks are for
/// [`expand`].
type Row = (&'static str, &'static [u8], &'static str, &'static str, &'static str);

const VERSION_1: &[Row] = &[
    ("int", ONE, "uint", "", "get_work_dim"),
    (
        "int",
        ONE,
        "size_t",
        "uint",
        "get_global_size get_global_id get_local_size get_local_id get_num_groups",
    ),
    ("int", ONE, "size_t", "uint", "get_group_id get_global_offset"),
    (
        FLOATS,
        ALL,
        "T",
        "T",
        "acos acosh acospi asin asinh asinpi atan atanh atanpi cbrt ceil cos cosh cospi erfc erf",
    ),
    (
        FLOATS,
        ALL,
        "T",
        "T",
        "exp exp2 exp10 expm1 fabs floor lgamma log log2 log10 log1p logb rint round rsqrt",
    ),
    (FLOATS, ALL, "T", "T", "sin sinh sinpi sqrt tan tanh tanpi tgamma trunc degrees radians sign"),
    (
        FLOATS,
        ALL,
        "T",
        "T, T",
        "atan2 atan2pi copysign fdim fmax fmin fmod hypot maxmag minmag nextafter pow powr",
    ),
    (FLOATS, ALL, "T", "T, T", "remainder step"),
    (FLOATS, ALL, "T", "T, S", "fmax fmin"),
    (FLOATS, ALL, "T", "S, T", "step"),
    (FLOATS, ALL, "T", "T, T, T", "fma mad mix smoothstep"),
    (FLOATS, ALL, "T", "T, T, S", "mix"),
    (FLOATS, ALL, "T", "S, S, T", "smoothstep"),
    (FLOATS, ALL, "T", "T, @T *", "fract modf sincos"),
    (FLOATS, ALL, "T", "T, @N *", "frexp lgamma_r"),
    (FLOATS, ALL, "T", "T, T, @N *", "remquo"),
    (FLOATS, ALL, "T", "T, N", "ldexp pown rootn"),
    (FLOATS, ALL, "T", "T, int", "ldexp"),
    (FLOATS, ALL, "N", "T", "ilogb"),
    (FLOATS, ALL, "T", "U", "nan"),
    (
        "float",
        ALL,
        "T",
        "T",
        "half_cos half_exp half_exp2 half_exp10 half_log half_log2 half_log10 half_recip",
    ),
    (
        "float",
        ALL,
        "T",
        "T",
        "half_rsqrt half_sin half_sqrt half_tan native_cos native_exp native_exp2 native_exp10",
    ),
    (
        "float",
        ALL,
        "T",
        "T",
        "native_log native_log2 native_log10 native_recip native_rsqrt native_sin native_sqrt",
    ),
    ("float", ALL, "T", "T", "native_tan"),
    ("float", ALL, "T", "T, T", "half_divide half_powr native_divide native_powr"),
    ("double", ONE, "float", "T", "half_sqrt native_sqrt"),
    (INTEGERS, ALL, "U", "T", "abs"),
    (INTEGERS, ALL, "U", "T, T", "abs_diff"),
    (INTEGERS, ALL, "T", "T", "clz ctz popcount"),
    (INTEGERS, ALL, "T", "T, T", "add_sat hadd rhadd mul_hi rotate sub_sat"),
    (INTEGERS, ALL, "T", "T, T, T", "mad_hi mad_sat"),
    ("char uchar short ushort int uint", ALL, "W", "T, U", "upsample"),
    ("int uint", ALL, "T", "T, T", "mul24"),
    ("int uint", ALL, "T", "T, T, T", "mad24"),
    (NUMBERS, ALL, "T", "T, T", "max min"),
    (NUMBERS, ALL, "T", "T, S", "max min"),
    (NUMBERS, ALL, "T", "T, T, T", "clamp bitselect"),
    (NUMBERS, ALL, "T", "T, S, S", "clamp"),
    (NUMBERS, ALL, "T", "T, T, I", "select"),
    (NUMBERS, ALL, "T", "T, T, U", "select"),
    (FLOATS, &[3, 4], "T", "T, T", "cross"),
    (FLOATS, &[1, 2, 3, 4], "S", "T, T", "dot distance"),
    (FLOATS, &[1, 2, 3, 4], "S", "T", "length"),
    (FLOATS, &[1, 2, 3, 4], "T", "T", "normalize"),
    ("float", &[1, 2, 3, 4], "S", "T, T", "fast_distance"),
    ("float", &[1, 2, 3, 4], "S", "T", "fast_length"),
    ("float", &[1, 2, 3, 4], "T", "T", "fast_normalize"),
    (
        FLOATS,
        ALL,
        "R",
        "T, T",
        "isequal isnotequal isgreater isgreaterequal isless islessequal islessgreater",
    ),
    (FLOATS, ALL, "R", "T, T", "isordered isunordered"),
    (FLOATS, ALL, "R", "T", "isfinite isinf isnan isnormal signbit"),
    (SIGNED, ALL, "int", "T", "any all"),
    (NUMBERS, VECTORS, "T", "size_t, const @S *", "vload#"),
    (NUMBERS, VECTORS, "T", "size_t, constant S *", "vload#"),
    (NUMBERS, VECTORS, "void", "T, size_t, @S *", "vstore#"),
    ("float", ALL, "T", "size_t, const @half *", "vload_half# vloada_half#"),
    ("float", ALL, "T", "size_t, constant half *", "vload_half# vloada_half#"),
    (
        "float double",
        ALL,
        "void",
        "T, size_t, @half *",
        "vstore_half# vstore_half#~ vstorea_half# vstorea_half#~",
    ),
    ("int", ONE, "void", "cl_mem_fence_flags", "barrier mem_fence read_mem_fence write_mem_fence"),
    (
        NUMBERS,
        ALL,
        "event_t",
        "local T *, const global T *, size_t, event_t",
        "async_work_group_copy",
    ),
    (
        NUMBERS,
        ALL,
        "event_t",
        "global T *, const local T *, size_t, event_t",
        "async_work_group_copy",
    ),
    (
        NUMBERS,
        ALL,
        "event_t",
        "local T *, const global T *, size_t, size_t, event_t",
        "async_work_group_strided_copy",
    ),
    (
        NUMBERS,
        ALL,
        "event_t",
        "global T *, const local T *, size_t, size_t, event_t",
        "async_work_group_strided_copy",
    ),
    ("int", ONE, "void", "int, event_t *", "wait_group_events"),
    (NUMBERS, ALL, "void", "const global T *, size_t", "prefetch"),
    (WORDS, ONE, "T", "volatile %T *", "atomic_inc atomic_dec atom_inc atom_dec"),
    (
        WORDS,
        ONE,
        "T",
        "volatile %T *, T",
        "atomic_add atomic_sub atomic_xchg atomic_min atomic_max atomic_and",
    ),
    (
        WORDS,
        ONE,
        "T",
        "volatile %T *, T",
        "atomic_or atomic_xor atom_add atom_sub atom_xchg atom_min atom_max",
    ),
    (WORDS, ONE, "T", "volatile %T *, T", "atom_and atom_or atom_xor"),
    (WORDS, ONE, "T", "volatile %T *, T, T", "atomic_cmpxchg atom_cmpxchg"),
    ("float", ONE, "T", "volatile %T *, T", "atomic_xchg"),
    (NUMBERS, &[2, 4, 8, 16], "T", "T, U", "shuffle"),
    (NUMBERS, &[2, 4, 8, 16], "T", "T, T, U", "shuffle2"),
    (NUMBERS, &[2, 4, 8, 16], "T", "$4, U", "shuffle"),
    (NUMBERS, &[2, 4, 8, 16], "T", "$8, $8, U", "shuffle2"),
    (NUMBERS, ALL, "T", "U", "as_$#"),
    (NUMBERS, &[3], "T", "$4", "as_$#"),
    (NUMBERS, ALL, "int", "T", "vec_step"),
    (INTEGERS, ALL, "T", "T, T, uint, uint", "bitfield_insert"),
    (INTEGERS, ALL, "I", "T, uint, uint", "bitfield_extract_signed"),
    (INTEGERS, ALL, "U", "T, uint, uint", "bitfield_extract_unsigned"),
    (INTEGERS, ALL, "T", "T", "bit_reverse"),
    ("uchar", &[4], "uint", "T, T", "dot"),
    ("char uchar", &[4], "int", "T, char4", "dot"),
    ("char uchar", &[4], "int", "char4, T, int", "dot_acc_sat"),
    ("int", ONE, "int", "constant char *", "printf"),
];

const VERSION_2: &[Row] = &[
    ("int", ONE, "size_t", "uint", "get_enqueued_local_size"),
    ("int", ONE, "size_t", "", "get_global_linear_id get_local_linear_id"),
    (
        "int",
        ONE,
        "uint",
        "",
        "get_sub_group_size get_max_sub_group_size get_num_sub_groups get_sub_group_id",
    ),
    ("int", ONE, "uint", "", "get_enqueued_num_sub_groups get_sub_group_local_id"),
    ("int", ONE, "void", "cl_mem_fence_flags", "work_group_barrier sub_group_barrier"),
    (
        "int",
        ONE,
        "void",
        "cl_mem_fence_flags, memory_scope",
        "work_group_barrier sub_group_barrier",
    ),
    (
        "int",
        ONE,
        "void",
        "cl_mem_fence_flags, memory_order, memory_scope",
        "atomic_work_item_fence",
    ),
    ("int", ONE, "int", "int", "work_group_all work_group_any sub_group_all sub_group_any"),
    (COLLECTIVE, ONE, "T", "T, size_t", "work_group_broadcast"),
    (COLLECTIVE, ONE, "T", "T, size_t, size_t", "work_group_broadcast"),
    (COLLECTIVE, ONE, "T", "T, size_t, size_t, size_t", "work_group_broadcast"),
    (NUMBERS, ALL, "T", "T, uint", "sub_group_broadcast sub_group_non_uniform_broadcast"),
    (NUMBERS, ONE, "T", "T", "sub_group_broadcast_first sub_group_non_uniform_reduce_mul"),
    (NUMBERS, ONE, "T", "T, uint", "sub_group_shuffle sub_group_shuffle_xor sub_group_shuffle_up"),
    (NUMBERS, ONE, "T", "T, uint", "sub_group_shuffle_down sub_group_clustered_reduce^"),
    (NUMBERS, ONE, "T", "T, int", "sub_group_rotate"),
    (NUMBERS, ONE, "T", "T, int, uint", "sub_group_clustered_rotate"),
    (NUMBERS, ONE, "int", "T", "sub_group_non_uniform_all_equal"),
    (NUMBERS, ONE, "T", "T", "sub_group_non_uniform_reduce^ sub_group_non_uniform_scan_exclusive^"),
    (
        INTEGERS,
        ONE,
        "T",
        "T",
        "sub_group_non_uniform_scan_inclusive_and sub_group_non_uniform_reduce_or",
    ),
    (
        COLLECTIVE,
        ONE,
        "T",
        "T",
        "work_group_reduce^ work_group_scan_inclusive^ work_group_scan_exclusive^",
    ),
    (
        NUMBERS,
        ONE,
        "T",
        "T",
        "sub_group_reduce^ sub_group_scan_inclusive^ sub_group_scan_exclusive^",
    ),
    (NUMBERS, ALL, "global T *", "T *", "to_global"),
    (NUMBERS, ALL, "const local T *", "const T *", "to_local"),
    (NUMBERS, ALL, "private T *", "T *", "to_private"),
    (NUMBERS, ONE, "cl_mem_fence_flags", "const T *", "get_fence"),
    (FLOATS, ALL, "T", "T, T *", "fract modf sincos"),
    (FLOATS, ALL, "T", "T, N *", "frexp lgamma_r"),
    (NUMBERS, VECTORS, "T", "size_t, const S *", "vload#"),
    (NUMBERS, VECTORS, "void", "T, size_t, S *", "vstore#"),
    (ATOMIC, ONE, "void", "volatile %atomic_$ *, T", "atomic_init"),
];

/// The C11 atomics. Each also has two `_explicit` forms: with memory orders, and with a scope too.
const ORDERED: &[(&str, &str, &str, &str)] = &[
    (ATOMIC, "void", "atomic_$ *, T", "store"),
    (ATOMIC, "T", "atomic_$ *", "load"),
    (ATOMIC, "T", "atomic_$ *, T", "exchange"),
    (ATOMIC, "bool", "atomic_$ *, @T *, T", "compare_exchange_strong compare_exchange_weak"),
    (ATOMIC, "T", "atomic_$ *, T", "fetch_add fetch_sub fetch_min fetch_max"),
    (WORDS, "T", "atomic_$ *, T", "fetch_or fetch_xor fetch_and"),
    ("size_t intptr_t uintptr_t ptrdiff_t", "T", "atomic_$ *, ptrdiff_t", "fetch_add fetch_sub"),
    ("int", "bool", "atomic_flag *", "flag_test_and_set"),
    ("int", "void", "atomic_flag *", "flag_clear"),
];

/// Returns every text that results from replacing each mark with one of its choices.
fn expand(text: &str) -> Vec<String> {
    let marks: [(char, &[&str]); 4] = [
        ('@', &["global ", "local ", "private "]),
        ('%', &["global ", "local "]),
        ('~', &["_rte", "_rtz", "_rtp", "_rtn"]),
        ('^', &["_add", "_min", "_max"]),
    ];
    let Some((mark, choices)) = marks.into_iter().find(|&(mark, _)| text.contains(mark)) else {
        return vec![text.into()];
    };
    choices.iter().flat_map(|choice| expand(&text.replace(mark, choice))).collect()
}

/// Source code that makes the calls and asserts the types of their results.
#[derive(Default)]
struct Calls {
    text: String,
    count: usize,
}

impl Calls {
    fn add(&mut self, types: &str, widths: &[u8], result: &str, params: &str, names: &str) {
        for (ty, width) in
            types.split(' ').flat_map(|ty| widths.iter().map(move |&width| (ty, width)))
        {
            let lanes = if width == 1 { String::new() } else { width.to_string() };
            let size = size_of_type(ty).ilog2() as usize;
            let [signed, wide] =
                [size, size + 1].map(|size| SIGNED.split(' ').nth(size).unwrap_or_default());
            let spell = |word: &str| match word {
                "T" => format!("{ty}{lanes}"),
                "S" => ty.into(),
                "N" => format!("int{lanes}"),
                "R" if width == 1 => "int".into(),
                "I" | "R" => format!("{signed}{lanes}"),
                "U" => format!("u{signed}{lanes}"),
                "W" => format!("{}{wide}{lanes}", if ty.starts_with('u') { "u" } else { "" }),
                _ => word.replace('$', ty).replace('#', &lanes),
            };
            let spell_all = |text: &str| text.split(' ').map(spell).collect::<Vec<_>>().join(" ");
            for params in expand(params) {
                let params: Vec<_> = params.split_terminator(", ").map(spell_all).collect();
                let declared: String = params
                    .iter()
                    .enumerate()
                    .map(|(at, param)| format!("{param} p{at}; "))
                    .collect();
                let args =
                    (0..params.len()).map(|at| format!("p{at}")).collect::<Vec<_>>().join(", ");
                self.count += 1;
                self.text += &format!("void f{}(void) {{ {declared}\n", self.count);
                for name in names.split(' ').flat_map(expand) {
                    let call = format!("{}({args})", spell(&name));
                    let result = spell_all(result);
                    self.text += &format!(
                        "_Static_assert(__builtin_types_compatible_p(__typeof__({call}), \
                         {result}), \"{declared}\");\n"
                    );
                }
                self.text += "}\n";
            }
        }
    }

    fn check(&self, options: &str) {
        translate(&self.text, options, &[]).map(drop).unwrap_or_else(|errors| panic!("{errors}"));
    }
}

fn calls(rows: &[Row]) -> Calls {
    let mut calls = Calls::default();
    for &(types, widths, result, params, names) in rows {
        calls.add(types, widths, result, params, names);
    }
    calls
}

#[test]
fn the_functions_of_version_1() {
    let calls = calls(VERSION_1);
    for options in ["", "-cl-std=CL3.0 -cl-fast-relaxed-math"] {
        calls.check(options);
    }
}

#[test]
fn the_functions_of_versions_2_and_3() {
    let mut calls = calls(VERSION_2);
    for &(types, result, params, stems) in ORDERED {
        let orders = ", memory_order".repeat(if stems.starts_with("compare") { 2 } else { 1 });
        for (suffix, more) in
            [("", ""), ("_explicit", &*orders), ("_explicit", &format!("{orders}, memory_scope"))]
        {
            let names = stems
                .split(' ')
                .map(|stem| format!("atomic_{stem}{suffix}"))
                .collect::<Vec<_>>()
                .join(" ");
            for space in ["%", ""] {
                calls.add(types, ONE, result, &format!("volatile {space}{params}{more}"), &names);
            }
        }
    }
    for options in ["-cl-std=CL2.0", "-cl-std=CL3.0"] {
        calls.check(options);
    }
}

#[test]
#[should_panic(expected = "assert")]
fn a_wrong_result_is_noticed() {
    calls(&[("int", ONE, "T", "T", "abs")]).check("");
}

#[test]
fn the_conversions() {
    let mut calls = Calls::default();
    for from in NUMBERS.split(' ').map(|ty| format!("{ty}#")) {
        calls.add(NUMBERS, ALL, "T", &from, "convert_$# convert_$#~");
        calls.add(INTEGERS, ALL, "T", &from, "convert_$#_sat convert_$#_sat~");
    }
    calls.check("");
}
