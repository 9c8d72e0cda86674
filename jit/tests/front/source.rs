//! Source encodings, includes and build options.

use petrary_jit::front::c;
use petrary_target::target::TargetSpec;

use crate::support::*;

const KERNEL: &str = "// caf\u{e9}\n#define TWICE(x) \\\n  (2 * (x))\n\
    kernel void k(global int *out) {\n  out[0] = TWICE(__LINE__);\n}";

#[test]
fn every_encoding_and_line_end_reads_the_same() {
    let utf16 = |mark: &str, bytes: fn(u16) -> [u8; 2]| {
        format!("{mark}{KERNEL}").encode_utf16().flat_map(bytes).collect::<Vec<_>>()
    };
    let texts = [
        KERNEL.replace('\n', "\r\n"),
        KERNEL.replace('\n', "\r"),
        format!("\u{feff}{KERNEL}"),
        format!("{KERNEL}\0"),
        KERNEL.replace("\\\n", "\\ \n"),
    ];
    let others = [
        KERNEL.chars().map(|c| c as u8).collect(),
        utf16("\u{feff}", u16::to_le_bytes),
        utf16("\u{feff}", u16::to_be_bytes),
    ];
    for source in texts.map(String::into_bytes).into_iter().chain(others) {
        assert_eq!(first_word(&translate(&source, "", &[]).unwrap().module), 10, "{source:?}");
    }
}

#[test]
fn text_that_cannot_be_decoded_is_refused_with_the_cause() {
    for code in [
        &b"constant char s[] = \"caf\xe9\";"[..],
        b"constant int c = '\xe9';",
        b"constant int caf\xe9 = 1;",
    ] {
        let errors = errors([b"// \xe9\n", code].concat(), "");
        assert!(errors.contains("not valid UTF-8") && errors.contains("main.cl:2:"), "{errors}");
    }
    assert!(translate("constant char s[] = \"\u{fffd}\";", "", &[]).is_ok());
    for bytes in [u16::to_le_bytes, u16::to_be_bytes] {
        assert!(
            errors(Vec::from_iter(KERNEL.encode_utf16().flat_map(bytes)), "")
                .contains("without a byte-order mark")
        );
    }
}

#[test]
fn options_are_quoted_as_other_platforms_and_shells_have_it() {
    let values = [
        ("-DV='a'", 97),
        ("-D V='a'+'\\n'", 107),
        (r#"-DV='"' -DW='\x41'"#, 34),
        (r"-DV=\'a\'", 97),
        (r#"-D 'V='"'"'a'"'"''"#, 97),
        (r#"-D"V=' ' + 1""#, 33),
        ("-DV='12'", 12),
        (r#"-DV=sizeof(\"it's so\") -I/home/o'brien"#, 8),
        (
            "-DV=1 -cl-nv-verbose -cl-nv-maxrregcount 64 -cl-intel-no-spill -fno-bin-llvmir -O5 \
             -x cl",
            1,
        ),
        (
            "-DV=1 -cl-nv-arch sm_50 -O6 -Ofast -Xclang -finclude-default-header -m64 -mcumode \
             -fno-signed-zeros",
            1,
        ),
        ("-include v.h -DW=4", 5),
        ("-isystem system -include w.h", 6),
    ];
    for (options, value) in values {
        let header = [("src/v.h", "enum { V = W + 1 };"), ("system/w.h", "enum { V = 6 };")];
        let translation =
            translate("kernel void k(global int *out) { out[0] = V; }", options, &header);
        assert_eq!(first_word(&translation.unwrap().module), value, "{options}");
    }
}

#[test]
fn includes_are_sought_beside_the_file_and_then_in_order() {
    let files = [
        ("src/a.h", "#pragma once\nenum { A = 1 };\n#include \"sub/b.h\""),
        ("src/sub/b.h", "#include \"c.h\""),
        ("src/sub/c.h", "#define B 20"),
        ("my dir/a.h", "#define C 300"),
        ("my dir/d.h", "#define D 4000"),
        ("it's/d.h", "#error too late"),
        ("it's/e.h", "#define E 50000"),
    ];
    let source = "#include \"a.h\"\n#include \"a.h\"\n#include <a.h>\n#include \"d.h\"\n\
        #define NAME <e.h>\n#include NAME
        #if __has_include(\"none.h\") || !__has_include(<d.h>)\n#error\n#endif
        kernel void k(global int *out) { out[0] = A + B + C + D + E; }";
    assert_eq!(
        first_word(&translate(source, "-I \"my dir\" -Iit\\'s", &files).unwrap().module),
        54321
    );
}

#[test]
fn options_define_and_undefine() {
    let source = "#ifdef GONE\n#error\n#endif\nkernel void k(global int *out) \
        { out[0] = ON + SUM(2, 3) + sizeof(TEXT) + sizeof(1.0) * 100; }";
    let options = concat!(
        r#"-DON -D GONE -UGONE -D'SUM(a, b)=(a + b)' -DTEXT=\"abc\" "#,
        "-cl-single-precision-constant -cl-mad-enable"
    );
    assert_eq!(first_word(&translate(source, options, &[]).unwrap().module), 410);
    assert!(errors("", "-cl-std=CL9").contains("unknown language version"));
    assert!(errors("", "--fast").contains("unknown build option `--fast`"));
}

#[test]
fn division_is_loose_unless_an_option_forbids_it() {
    let is_loose = |options| translate("", options, &[]).unwrap().module.loose_division;
    assert!(is_loose(""));
    assert!(!is_loose("-cl-fp32-correctly-rounded-divide-sqrt"));
}

#[test]
fn a_target_without_double_has_float_literals_and_refuses_the_type() {
    let target = TargetSpec { f64: false, ..target() };
    let translate =
        |source: &str| c::translate("a.cl", source.as_bytes(), "", &target, &mut Files(&[]));
    let source = "#ifndef cl_khr_fp64\nkernel void k(global int *out) \
        { out[0] = sizeof(1.0 * M_PI); }\n#endif";
    assert_eq!(first_word(&translate(source).unwrap().module), 4);
    assert!(render(&translate("void f() { double2 x; }").err().unwrap()).contains("no `double`"));
}
