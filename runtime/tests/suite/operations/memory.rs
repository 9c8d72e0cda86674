//! Pointers, vectors, atomics and calls, in kernels that are written as text.

use petrary::Device;
use petrary_jit::ir::{AtomicOp, MemoryOrder, Type, text};
use test_support::{device_test, skip_optional};

use super::check;

/// Runs two groups of four on the buffers `%a` and `%b` of 64 words each, with the local memory
/// `%scratch`. `%i` and `%me` are the global and the local id, and `%out` leads to the work-item's
/// eight words of `%a`.
fn check_body(device: &Device, before: &str, body: &str) {
    let source = format!(
        r#"petrary-ir 1
        {before}
        function $k(%a: ptr.global, %b: ptr.global, %scratch: ptr.local) {{
            %i: i64 = global_id[0]()
            %me: i64 = local_id[0]()
            %row: i64 = mul(%i, 64:i64)
            %out: ptr.global = offset(%a, %row)
            {body}
            return()
        }}
        kernel "k" $k("a" "" global u64, "b" "" global u64, "scratch" "" local u64)"#
    );
    let module = text::parse("test.ir", &source).unwrap_or_else(|error| panic!("{error}"));
    let words = |seed: u64| {
        (1..=64u64).map(|index| (index + seed).wrapping_mul(0x9e37_79b9_7f4a_7c15)).collect()
    };
    check(device, &module, [2, 4], &[words(0), words(100)], |at| format!("word {at}"));
}

/// Stores values in the work-item's words.
fn results(values: &[&str]) -> String {
    let store = |(index, value)| {
        format!(
            "%out{index}: ptr.global = offset(%out, {}:i64) store[8](%out{index}, {value})\n",
            8 * index
        )
    };
    values.iter().enumerate().map(store).collect()
}

#[device_test]
fn global_pointers_survive_memory_and_integers(device: &Device) {
    let before = r#"
        variable @text constant size 4 align 4 bytes "01020304"
        variable @table constant size 8 align 8 pointer 0 @text 2
        function $follow(%p: ptr.local) -> (i64) noinline {
            %q: ptr.global = load[8](%p)
            %next: ptr.global = offset(%q, 8:i64)
            %value: i64 = load[8](%next)
            return(%value)
        }"#;
    let body = "
        %low: bool = ult(%me, 2:i64)
        %before: ptr.global = offset(%b, -8:i64)
        %late: ptr.global = offset(%out, 48:i64)
        %p: ptr.global = select(%low, %before, %late)
        %bytes: i64 = mul(%me, 8:i64)
        %cell: ptr.local = offset(%scratch, %bytes)
        store[8](%cell, %p)
        %followed: i64 = call[$follow](%cell)
        %end: ptr.global = offset(%a, 512:i64)
        %from: i64 = ptr_to_int(%out)
        %to: i64 = ptr_to_int(%end)
        %distance: i64 = sub(%to, %from)
        %misalignment: i64 = and(%from, 63:i64)
        %table: ptr.constant = address[@table]()
        %text: ptr.constant = load[8](%table)
        %letter: i8 = load[1](%text)
        %maybe: ptr.global = select(%low, null:ptr.global, %b)
        %bits: i64 = ptr_to_int(%maybe)
        %is_zero: bool = eq(%bits, 0:i64)
        %zero: i8 = zext(%is_zero)
        %top: i64 = ushr(%bits, 56:i64)";
    check_body(
        device,
        before,
        &(body.to_owned()
            + &results(&["%followed", "%distance", "%misalignment", "%letter", "%zero", "%top"])),
    );
}

#[device_test]
fn the_first_local_and_private_objects_are_not_null(device: &Device) {
    for (space, object) in [("local", "address[@tile]()"), ("private", "slot[32 8]()")] {
        let before = format!(
            "variable @tile local size 32 align 8
            function $test(%p: ptr.{space}, %wanted: bool) -> (bool, i64, ptr.{space}) noinline {{
                %q: ptr.{space} = select(%wanted, %p, null:ptr.{space})
                %is_null: bool = eq(%q, null:ptr.{space})
                %bits: i64 = ptr_to_int(%q)
                return(%is_null, %bits, %q)
            }}"
        );
        let body = format!(
            "%object: ptr.{space} = {object}
            %wanted: bool = ne(%me, 3:i64)
            %is_null: bool, %bits: i64, %same: ptr.{space} = call[$test](%object, %wanted)
            %is_zero: bool = eq(%bits, 0:i64)
            %null: i8 = zext(%is_null)
            %zero: i8 = zext(%is_zero)
            %loose: i64 = and(%bits, 0xff00000000000007:i64)
            %read: i64 = if[^valid](%wanted) {{
                %bytes: i64 = mul(%me, 8:i64)
                %moved: i64 = add(%bits, %bytes)
                %there: ptr.{space} = int_to_ptr(%moved)
                store[8](%there, %i)
                %again: ptr.{space} = offset(%same, %bytes)
                %value: i64 = load[8](%again)
                break[^valid](%value)
            }} {{ break[^valid](-1:i64) }}"
        );
        check_body(device, &before, &(body + &results(&["%null", "%zero", "%loose", "%read"])));
    }
}

#[device_test]
fn adjacent_accesses_keep_their_order(device: &Device) {
    for (ty, bytes) in [("i8", 1), ("i16", 2), ("f32", 4), ("i64", 8)] {
        // `%alias` is `%out`, but no compiler can tell.
        let mut body =
            "%zero: i64 = ushr(%i, 20:i64) %alias: ptr.global = offset(%out, %zero)\n".to_owned();
        let accesses = "load out 1, load out 0, load out 3, load out 2, store out 0 0, \
            store out 1 1, store out 3 3, store out 2 2, load out 4, store alias 5 0, load out 5, \
            store out 6 10, load alias 6, store out 7 12, store out 0 8, store alias 0 3, \
            store out 1 2, store out 4 1, store out 5 2, store out 4 12";
        for (index, access) in accesses.split(", ").enumerate() {
            let words: Vec<_> = access.split(' ').collect();
            let offset = bytes * words[2].parse::<u32>().unwrap();
            let align = 1 << (offset | 32).trailing_zeros();
            body += &format!("%p{index}: ptr.global = offset(%{}, {offset}:i64)\n", words[1]);
            body += &match words.get(3) {
                Some(value) => format!("store[{align}](%p{index}, %v{value})\n"),
                None => format!("%v{index}: {ty} = load[{align}](%p{index})\n"),
            };
        }
        check_body(device, "", &body);
    }
}

#[device_test]
fn indices_in_loops(device: &Device) {
    // Each snippet computes an index `%n` into `%b` from the counter `%k`, which goes 9, 7, ... 1,
    // and from the local id `%x`.
    let indices = [
        "%n: i32 = add[no_wrap](%k, 3:i32)",
        "%m: i32 = mul[no_wrap](%x, %x) %s: i32 = add[no_wrap](%m, %k) %n: i32 = add[no_wrap](%s, \
         -1:i32)",
        "%m: i32 = mul[no_wrap](%k, -3:i32) %s: i32 = sub[no_wrap](%m, %x) %n: i32 = \
         add[no_wrap](%s, 40:i32)",
        "%m: i32 = add[no_wrap](%k, 2:i32) %s: i32 = shl[no_wrap](%m, 2:i32) %n: i32 = \
         sub[no_wrap](%s, %k)",
        "%m: i32 = mul[no_wrap](%k, %x) %n: i32 = add[no_wrap](%m, %k)",
        "%n: i32 = add[no_wrap](%uneven, %k)",
        "%m: i32 = or(%x, 0x7ffffffc:i32) %s: i32 = add(%m, %k) %n: i32 = add(%s, 0x80000004:i32)",
    ];
    for index in indices {
        let body = format!(
            "%x: i32 = trunc(%me)
            %total: i64 = loop[^again](9:i32, 0:i32, 0:i64) {{ |%k: i32, %uneven: i32, %sum: i64|
                %done: bool = slt(%k, 0:i32)
                if[^test](%done) {{ break[^again](%sum) }} {{ break[^test]() }}
                %next: i32 = add[no_wrap](%k, -2:i32)
                %skip: bool = eq(%k, %x)
                if[^skipping](%skip) {{
                    %far: i32 = add[no_wrap](%uneven, 5:i32)
                    continue[^again](%next, %far, %sum)
                }} {{ break[^skipping]() }}
                {index}
                %wide: i64 = sext(%n)
                %bytes: i64 = mul(%wide, 8:i64)
                %p: ptr.global = offset(%b, %bytes)
                %word: i64 = load[8](%p)
                %more: i64 = xor(%sum, %word)
                %near: i32 = add[no_wrap](%uneven, 1:i32)
                continue[^again](%next, %near, %more)
            }}"
        );
        check_body(device, "", &(body + &results(&["%total"])));
    }
}

#[device_test]
fn every_atomic_in_every_order(device: &Device) {
    for (ty, space, base) in [
        ("i32", "global", "out"),
        ("i64", "global", "out"),
        ("i32", "local", "own"),
        ("i64", "local", "own"),
    ] {
        if ty == "i64" && !device.limits().atomics64 {
            continue;
        }
        let mut body = format!(
            "%bytes: i64 = mul(%me, 8:i64)
            %own: ptr.local = offset(%scratch, %bytes)
            %in: ptr.global = offset(%b, %row)
            %sum0: {ty} = load[8](%in)
            store[8](%{base}, %sum0)\n"
        );
        let mut sum = 0;
        let ops = AtomicOp::ALL.iter().filter(|op| op.takes(Type::I32));
        for (&op, order) in
            std::iter::repeat_n(ops, 5).flatten().zip(MemoryOrder::ALL.iter().cycle())
        {
            let atomic =
                format!("atomic[{op} {order} {}]", if sum % 2 == 0 { "device" } else { "group" });
            body += &match op {
                AtomicOp::Load => format!("%old{sum}: {ty} = {atomic}(%{base})"),
                AtomicOp::Store => format!(
                    "{atomic}(%{base}, %sum{sum}) %old{sum}: {ty} = load[4 volatile](%{base})"
                ),
                AtomicOp::CompareExchange => {
                    format!("%old{sum}: {ty} = {atomic}(%{base}, %sum{}, %sum{sum})", sum - 1)
                }
                _ => format!("%old{sum}: {ty} = {atomic}(%{base}, %sum{sum})"),
            };
            body += &format!(
                " fence[{order} device {space}]() %mixed{sum}: {ty} = mul(%sum{sum}, \
                    0x9e3779b1:{ty})
                %sum{}: {ty} = add(%mixed{sum}, %old{sum})\n",
                sum + 1
            );
            sum += 1;
        }
        check_body(
            device,
            "",
            &format!("{body} %last: ptr.global = offset(%out, 8:i64) store[8](%last, %sum{sum})"),
        );
    }
}

#[device_test]
fn more_local_memory_than_ptx_can_declare(device: &Device) {
    let body = "
        %large: ptr.local = address[@large]()
        %small: ptr.local = address[@small]()
        %bytes: i64 = mul(%me, 8:i64)
        %end: ptr.local = offset(%large, 49992:i64)
        %back: i64 = sub(0:i64, %bytes)
        %first: ptr.local = offset(%end, %back)
        %second: ptr.local = offset(%small, %bytes)
        %third: ptr.local = offset(%scratch, %bytes)
        store[8](%first, %i)
        store[8](%second, %row)
        store[8](%third, %back)
        barrier[seq_cst device local global]()
        %x: i64 = load[8](%end)
        %y: i64 = load[8](%small)
        %z: i64 = load[8](%third)";
    let before = "variable @large local size 50000 align 8 variable @small local size 32 align 16";
    if device.limits().local_bytes < 51_000 {
        return skip_optional("51,000 bytes of local memory, on devices that have less");
    }
    check_body(device, before, &(body.to_owned() + &results(&["%x", "%y", "%z"])));
}

#[device_test]
fn an_endless_loop_leaves_the_other_path_alone(device: &Device) {
    let body = "
        %first: i64 = load[8](%out)
        %never: bool = eq(%first, 0:i64)
        if[^test](%never) { loop[^spin]() { continue[^spin]() } unreachable() } { break[^test]() }";
    check_body(device, "", &(body.to_owned() + &results(&["%i"])));
}
