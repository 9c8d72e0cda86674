//! `printf`, on every device.

use test_support::device_test;

use crate::Folder;

#[device_test]
fn conversions_are_those_of_c_with_vectors(id: &str) {
    let lines = [
        (
            r#""%d|%5u|%-5x|%+i|%#o|%05d|%.3d|%%", -n, n, 255, n, 8, -n, n"#,
            "-3|    3|ff   |+3|010|-0003|003|%",
        ),
        (
            r#""%hhd %hu %lu %ld %x", 200 + n, -n, -1L, 1L << 40, -n"#,
            "-53 65533 18446744073709551615 1099511627776 fffffffd",
        ),
        (
            r#""%f %.2e %g %G %a %8.3f", n / 2.0f, 1234.5f, 1e-5f, INFINITY, 0.75f, -(float)n"#,
            "1.500000 1.23e+03 1e-05 INF 0x1.8p-1   -3.000",
        ),
        (
            r#""%c%3s|%-4s|%.2s|%*d|%s", 'a' + n, "b", n > 1 ? "yes" : "no", "héh" + 3, -n, 7, """#,
            "d  b|yes |h|7  |",
        ),
        (
            r#""%v4hhu %#v2hlx %.1v3hlf", (uchar4)(1, 2, 254, 255), (int2)(-n), (float3)(n)"#,
            "1,2,254,255 0xfffffffd,0xfffffffd 3.0,3.0,3.0",
        ),
        (
            r#""%v16d;%v16d;%.0v2f", (int16)(n), (int16)(1), (float2)(2)"#,
            "3,3,3,3,3,3,3,3,3,3,3,3,3,3,3,3;1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1;2,2",
        ),
        (r#""%y %f %99999d %d %", n"#, "%y %f %99999d %d %"),
    ];
    let calls: String =
        lines.iter().map(|(arguments, _)| format!("printf({arguments}); line();\n")).collect();
    let source = format!(
        "__attribute__((noinline)) void line() {{ printf(\"\\n\"); }}\nkernel void k(int n) {{ \
         {calls} }}"
    );
    let folder = Folder::with(&[("k.cl", &source)]);
    let outcome = folder.run(&format!("petrary run k.cl --global 1 --arg n=3 --device {id}"));
    assert_eq!(
        Vec::from_iter(outcome.stdout.lines()),
        lines.map(|line| line.1),
        "{}",
        outcome.stderr
    );
}

#[device_test]
fn what_does_not_fit_is_dropped_whole_and_says_so(id: &str) {
    let source = r#"kernel void k(global int *dropped) {
        atomic_sub(dropped, printf("%d%v16d\n", (int)get_global_id(0), (int16)(0)));
    }"#;
    let folder = Folder::with(&[("k.cl", source)]);
    let outcome = folder.run(&format!(
        "petrary run k.cl --global 30000 --arg dropped=zeros:1 --save dropped=d.npy --device \
         {id}"
    ));
    let lines: std::collections::BTreeSet<_> =
        outcome.stdout.lines().filter(|line| line.matches(",0").count() == 15).collect();
    let dropped = folder.numbers::<i32>("d.npy").1[0] as usize;
    assert!(dropped > 0 && outcome.stderr.contains("dropped"), "{}", outcome.stderr);
    assert_eq!([lines.len(), outcome.stdout.lines().count()], [30_000 - dropped; 2]);
}

#[device_test]
fn a_string_may_be_in_any_memory(id: &str) {
    let source = r#"kernel void k(global char *text, constant char *empty, int n) {
        local char shared[2];
        char own[] = "longer than two pieces", open[3] = {'x', 'y', 'z'};
        int i = get_global_id(0);
        own[0] += i;
        shared[0] = 's';
        shared[1] = 0;
        for (int at = 0; at < 8; at++) text[9 * i + at] = '0' + at;
        barrier(CLK_LOCAL_MEM_FENCE);
        const char *any = n ? (char *)shared : own;
        printf("%v2d|%s|%10s|%-2s|%.3s|%.*s|%s|%s|%s\n",
            (int2)(i), own, text + 9 * i, shared, open, n++, open, any, empty,
            n == 3 ? (global char *)0 : text);
    }"#;
    let folder = Folder::with(&[("k.cl", source)]);
    let arguments =
        "--options=-cl-std=CL2.0 --global 2 --arg text=zeros:18 --arg empty=zeros:1 --arg n=2";
    let expected = [
        "0,0|longer than two pieces|  01234567|s |xyz|xy|s||(null)",
        "1,1|monger than two pieces|  01234567|s |xyz|xy|s||(null)",
    ];
    let flags: &[&str] = if id == "cpu" { &["", "--check"] } else { &[""] };
    for flag in flags {
        let outcome = folder.run(&format!("petrary run k.cl {arguments} --device {id} {flag}"));
        let mut lines = Vec::from_iter(outcome.stdout.lines());
        lines.sort_unstable();
        assert_eq!(
            (lines, outcome.status),
            (expected.into(), Some(0)),
            "{flag}: {}",
            outcome.stderr
        );
    }
}
