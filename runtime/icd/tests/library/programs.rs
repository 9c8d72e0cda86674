//! Building, linking, program binaries, and queries about kernels.

use std::ffi::CString;
use std::ptr::null_mut;

use opencl3::error_codes::*;
use opencl3::kernel::*;
use opencl3::memory::ClMem;
use opencl3::program::{CL_PROGRAM_BUILD_LOG, Program, get_program_build_info};
use opencl3::types::cl_program;
use test_support::device_test;

use crate::{Result, Setup, code, on_device, set};

fn first_word(cl: &Setup, program: cl_program) -> Result<i32> {
    let kernel = Kernel::new(create_kernel(program, c"k").map_err(ClError)?);
    let out = cl.buffer(&[0])?;
    set(&kernel, 0, &out.get())?;
    cl.launch(&kernel, 1)?;
    Ok(cl.read(&out, 1)?[0])
}

fn compiled(cl: &Setup, options: &str, text: &str) -> Result<cl_program> {
    let header =
        "typedef struct { int a; float b; } Pair; int sum(Pair); extern constant int base[];
        inline int twice(int x) { return 2 * x; }";
    let header = Program::create_from_source(&cl.context, header)?;
    let name = CString::new("lib/pair.h")?;
    let mut program =
        Program::create_from_source(&cl.context, &format!("#include <lib/pair.h>\n{text}"))?;
    program.compile(cl.context.devices(), options, &[header.get()], &[&name])?;
    Ok(std::mem::ManuallyDrop::new(program).get())
}

/// Links programs, and returns the error code and the program, which exists even after a failure.
fn link(cl: &Setup, options: &str, parts: &[cl_program]) -> Result<(i32, cl_program)> {
    let link = cl3::load_library().as_ref().map_err(ToString::to_string)?;
    let options = CString::new(options)?;
    let mut code = 0;
    let context = cl.context.get();
    let count = parts.len() as u32;
    let program = link.clLinkProgram(
        context,
        0,
        null_mut(),
        options.as_ptr(),
        count,
        parts.as_ptr(),
        None,
        null_mut(),
        &mut code,
    );
    Ok((code, program.ok_or("the loader cannot link")?))
}

#[test]
fn files_link_by_name_and_keep_their_own_options_and_statics() {
    on_device("cpu", |cl| {
        let own = "static int own() { return N; }";
        let main = compiled(
            cl,
            "-DN=1",
            &format!(
                "{own} kernel void k(global int *x) {{ *x = sum((Pair){{own(), 20}}) + base[1]; }}"
            ),
        )?;
        let sum = compiled(
            cl,
            "-DN=300",
            &format!("{own} int sum(Pair p) {{ return p.a + p.b + twice(own()); }}"),
        )?;
        let overloads = "struct x { int a; }; struct y { int a; };
            __attribute__((overloadable)) int f(struct x v) { return 1; \
                } __attribute__((overloadable)) int f(struct y v) { return 2; }";
        let base =
            compiled(cl, "-O3 -Wall", &format!("constant int base[] = {{0, 4000}}; {overloads}"))?;
        let (0, library) = link(cl, "-create-library", &[sum, base])? else { panic!("no library") };
        assert_eq!(first_word(cl, link(cl, "", &[main, library])?.1)?, 4621);

        let other = compiled(
            cl,
            "",
            "constant int base[] = {1, 2}; float own(); int spare() { return own(); }",
        )?;
        let wrong = compiled(cl, "", "int own() { return 1; }")?;
        let failures = [
            (vec![main, base], "never defined"),
            (vec![main, library, base], "two of"),
            (vec![other, wrong], "other types"),
        ];
        for (parts, words) in failures {
            let (code, program) = link(cl, "", &parts)?;
            let log = get_program_build_info(program, cl.device.id(), CL_PROGRAM_BUILD_LOG)
                .map_err(ClError)?;
            assert!(
                code == CL_LINK_PROGRAM_FAILURE && String::from(log).contains(words),
                "{words}"
            );
        }
        Ok(())
    });
}

#[test]
fn a_binary_outlives_its_includes_and_is_refused_once_damaged() {
    on_device("cpu", |cl| {
        let folder = tempfile::tempdir()?;
        std::fs::write(folder.path().join("n.h"), "#define N 40")?;
        let text = "#include \"n.h\"\nkernel void k(global int *x) { *x = N + M; }";
        let options = format!("-DM=2 -I {}", folder.path().display());
        let program = Program::create_and_build_from_source(&cl.context, text, &options)?;
        drop(folder);
        let binary = program.get_binaries()?.remove(0);
        for stored in [&binary[..], include_bytes!("version-1.bin")] {
            assert_eq!(
                first_word(
                    cl,
                    Program::create_and_build_from_binary(&cl.context, &[stored], "")?.get()
                )?,
                42
            );
        }
        for at in 0..binary.len() {
            let mut flipped = binary.clone();
            flipped[at] ^= 1;
            for damaged in [&flipped[..], &binary[..at.max(1)]] {
                assert_eq!(
                    code(Program::create_and_build_from_binary(&cl.context, &[damaged], "")),
                    CL_INVALID_BINARY
                );
            }
        }
        Ok(())
    });
}

#[test]
fn a_log_has_the_errors_of_every_stage() {
    on_device("cpu", |cl| {
        let too_large =
            "kernel void k(global int *x) { local int a[1 << 28]; a[*x] = 1; *x = a[1]; }";
        let cases = [
            ("kernel void k() {\n nothing; }", "", CL_BUILD_PROGRAM_FAILURE, "program.cl:2"),
            (too_large, "", CL_BUILD_PROGRAM_FAILURE, "local memory"),
            ("kernel void k() {}", "-cl-nonsense", CL_INVALID_BUILD_OPTIONS, "-cl-nonsense"),
        ];
        for (text, options, expected, words) in cases {
            let mut program = Program::create_from_source(&cl.context, text)?;
            assert_eq!(code(program.build(cl.context.devices(), options)), expected);
            assert!(program.get_build_log(cl.device.id())?.contains(words), "{words}");
            assert_eq!(code(Kernel::create(&program, "k")), CL_INVALID_PROGRAM_EXECUTABLE);
        }
        Ok(())
    });
}

#[test]
fn a_kernel_describes_its_parameters_as_they_were_written() {
    on_device("cpu", |cl| {
        let text = "typedef float real; struct s { int a; };
            kernel __attribute__((vec_type_hint(float4), reqd_work_group_size(2, 1, 1)))
            void k(global const real *restrict x, constant unsigned int *y, \
                local volatile struct s *z, const real w) {}";
        let kernel = cl.kernel("", text)?;
        assert_eq!(kernel.attributes()?, "reqd_work_group_size(2,1,1) vec_type_hint(float4)");
        let expected = [
            (
                "real*",
                CL_KERNEL_ARG_ADDRESS_GLOBAL,
                CL_KERNEL_ARG_TYPE_CONST | CL_KERNEL_ARG_TYPE_RESTRICT,
            ),
            ("uint*", CL_KERNEL_ARG_ADDRESS_CONSTANT, CL_KERNEL_ARG_TYPE_CONST),
            ("struct s*", CL_KERNEL_ARG_ADDRESS_LOCAL, CL_KERNEL_ARG_TYPE_VOLATILE),
            ("real", CL_KERNEL_ARG_ADDRESS_PRIVATE, CL_KERNEL_ARG_TYPE_NONE),
        ];
        for (index, (name, space, qualifiers)) in (0..).zip(expected) {
            let found =
                (kernel.get_arg_address_qualifier(index)?, kernel.get_arg_type_qualifier(index)?);
            assert_eq!(
                (&*kernel.get_arg_type_name(index)?, found),
                (name, (space, qualifiers.into()))
            );
        }
        Ok(())
    });
}

#[device_test]
fn a_kernel_over_a_limit_fails_alone(id: &str) {
    on_device(id, |cl| {
        let text =
            "kernel void large(global int *x) { local int a[1 << 28]; a[*x] = 1; *x = a[1]; }
            kernel void k(global int *x) { *x = 7; }";
        let program = Program::create_and_build_from_source(&cl.context, text, "-Werror")?;
        let log = program.get_build_log(cl.device.id())?;
        assert!(log.contains("`large`") && log.contains("local memory"), "{log}");
        assert_eq!(code(Kernel::create(&program, "large")), CL_OUT_OF_RESOURCES);
        assert_eq!(first_word(cl, program.get())?, 7);
        Ok(())
    });
}

#[test]
fn the_linker_takes_the_hints_that_the_compiler_was_given() {
    on_device("cpu", |cl| {
        let hints = "-cl-nv-verbose -Wno-unused -cl-std=CL1.2 -O3";
        let part = compiled(cl, hints, "kernel void k(global int *x) { *x = 7; }")?;
        assert_eq!(first_word(cl, link(cl, hints, &[part])?.1)?, 7);
        assert_eq!(link(cl, "-cl-nonsense", &[part])?.0, CL_INVALID_LINKER_OPTIONS);
        Ok(())
    });
}
