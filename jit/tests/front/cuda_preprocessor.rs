//! What CUDA C changes in the lexer, the preprocessor and the build options.

use petrary_jit::front::c::{self, BuildOptions};

use crate::support::*;

/// Preprocesses CUDA C, and returns the number of its tokens.
fn tokens(source: &str, options: &str, files: &[(&str, &str)]) -> Result<usize, String> {
    let options = format!("{options} -x cu");
    let count = c::preprocess("k.cu", source.as_bytes(), &options, &target(), &mut Files(files));
    count.map(|count| count - 1).map_err(|errors| render(&errors))
}

#[track_caller]
fn assert_holds(condition: &str, options: &str) {
    assert_eq!(
        tokens(&format!("#if {condition}\nyes\n#endif"), options, &[]),
        Ok(1),
        "{condition}"
    );
}

#[test]
fn the_literals_of_cpp_are_single_tokens() {
    for (source, count) in [
        ("1'000'000 0xff'ffu 1.5'5e+1'0f 1 'a'", 5),
        ("u8\"a\" L\"b\" U'c' uR\"x(\")\n#error )x\" R\"()\" Rx\"a\"", 7),
        ("\"what??!\" ??= a<::b>", 10),
        ("#if 0\n1'0 /* '\n#else */ R\"(\n#else\n)\"\n#endif", 0),
        ("#define WIDE(x) L ## x\nWIDE(\"a\")", 1),
    ] {
        assert_eq!(tokens(source, "", &[]), Ok(count), "{source}");
    }
    assert!(tokens("R\"x(a)\"", "", &[]).unwrap_err().contains("raw string is never closed"));
}

#[test]
fn conditions_are_those_of_cpp_in_64_bits() {
    for condition in [
        "true and not false or 0",
        "(6 bitand 3) not_eq compl 0 and 1'0 == 10",
        "~0ULL == 0xffffffffffffffff && -1 > 0u && -1 < 0 && (1 ? -1 : 0u) == ULLONG_MAX",
        "INT64_MIN < 0 && UINT32_MAX == 4294967295 && SIZE_MAX == ULONG_MAX && INT8_C(1)",
        "__CUDA_ARCH__ == 750 && __cplusplus == 201703L && defined __CUDACC__ && defined(__host__)",
        "!defined __OPENCL_VERSION__ && !defined cl_khr_fp16 && !defined M_PI_F && !defined HALF_MAX",
        "__SIZEOF_LONG_LONG__ == 8 && defined CUDART_PI_F && !defined CUDART_PIE",
        "__has_include(<cuda_fp16.h>) && !__has_include(<cub/cub.cuh>)",
        "__has_cpp_attribute(nodiscard) && !__has_cpp_attribute(other)",
    ] {
        assert_holds(condition, "");
    }
}

#[test]
fn system_headers_need_no_files() {
    let source = "#include <vector>\n#include \"stdio.h\"\n#include <sys/time.h>\n\
                  #include <cuda.h>\n#include \"vector_types.h\"\n#include <mine.h>";
    let toolkit = [("cuda/cuda.h", "#error"), ("cuda/vector_types.h", "// NVIDIA\n#error")];
    assert_eq!(tokens(source, "-I cuda -Werror", &toolkit), Ok(0));
    assert_eq!(tokens(source, "-I .", &[("vector_types.h", "a b"), ("./mine.h", "c")]), Ok(3));
    let warning = tokens(source, "-Werror=missing-header", &[]).unwrap_err();
    assert!(warning.contains("`mine.h`") && warning.matches("error").count() == 1, "{warning}");
    assert!(tokens("#include \"mine.h\"", "", &[]).unwrap_err().contains("cannot find"));
}

#[test]
fn assert_follows_ndebug_at_each_include() {
    let disabled = tokens("assert(a)", "-DNDEBUG", &[]).unwrap();
    let enabled = tokens("assert(a)", "", &[]).unwrap();
    assert!(disabled < enabled);
    let source = "#include <assert.h>\n#define NDEBUG\nassert(a)\n#include <cassert>\nassert(a)";
    assert_eq!(tokens(source, "", &[]), Ok(enabled + disabled));
}

#[test]
fn the_options_of_cudas_compilers_keep_their_meaning() {
    assert_holds("__CUDA_ARCH__ == 900 && __cplusplus == 202002", "-arch sm_90a --std=c++20");
    assert_holds("__CUDA_ARCH__ == 700", "-gencode arch=compute_70,code=sm_70 -Xcompiler -Wall");
    assert_holds("A == 2 && !defined B", "--define-macro=A=2 -DB --undefine-macro B -rdc true -O3");
    let parse = |text: &str| BuildOptions::parse(&format!("-x cu {text}"), &target());
    let accuracy = |text| parse(text).map(|it| [it.contracts, it.exact_division, it.unsafe_math]);
    assert_eq!(accuracy("").unwrap(), [true, true, false]);
    assert_eq!(accuracy("--fmad=false --prec-div=false").unwrap(), [false, true, false]);
    assert_eq!(accuracy("-prec-sqrt=false -prec-div false").unwrap(), [true, false, false]);
    assert_eq!(accuracy("--use_fast_math").unwrap(), [true, false, true]);
    for (text, words) in [
        ("--fmad=maybe", "`true` or `false`"),
        ("-arch=gfx90a", "unknown architecture"),
        ("--std", "needs a value"),
        ("-cl-std=CL2.0", "does not apply to CUDA C"),
        ("--fast", "unknown build option"),
    ] {
        assert!(accuracy(text).unwrap_err().message.contains(words), "{text}");
    }
    assert!(BuildOptions::parse("--use_fast_math", &target()).is_err());
}
