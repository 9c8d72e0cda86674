//! Atomics on floats and on 16 bits.

use petrary::Device;
use petrary_jit::ir::{AtomicOp, Binary, MemoryOrder, MemoryScope, Op, Type, text};
use test_support::{device_test, kernel};

use super::arithmetic::check_table;
use super::check;

fn float_types(device: &Device) -> Vec<Type> {
    let mut types = vec![Type::F16, Type::BF16, Type::F32];
    if device.limits().f64 && device.limits().atomics64 {
        types.push(Type::F64);
    }
    types
}

#[device_test(also(vulkan_words))]
fn special_values_in_memory_and_as_operands(device: &Device) {
    let numbers =
        [0.0, -0.0, 0.1, 2.5, -0.1, -129.0, f64::INFINITY, -f64::INFINITY, f64::NAN, -f64::NAN];
    for ty in float_types(device) {
        let bits = numbers.map(|number| ty.expect_float().encode(number));
        check_table(device, ty, &bits, |table, x, y| {
            let cell = table.spare_word();
            let zero = table.b.float(ty, 0.0);
            for op in [AtomicOp::FAdd, AtomicOp::FMin, AtomicOp::FMax] {
                table.b.store(cell, x);
                let atomic =
                    Op::Atomic { op, order: MemoryOrder::Relaxed, scope: MemoryScope::Device };
                let before = table.b.value(atomic, &[cell, y], ty);
                let mut after = table.b.load(cell, ty);
                if op != AtomicOp::FAdd {
                    after = table.b.binary(Binary::FAdd, after, zero);
                }
                table.record_number(format!("before {op}"), before);
                table.record_number(format!("after {op}"), after);
            }
            table.b.store(cell, zero);
        });
    }
}

/// Returns the text of a kernel for groups of 64, whose `body` has the local id `%me` and may use
/// the local array `%tile` of 64 zeroed bytes. Each group then copies that array to `%a`, after the
/// first 64 bytes.
fn kernel_text(body: &str) -> String {
    format!(
        r#"petrary-ir 1
        variable @tile local size 64 align 8
        function $k(%a: ptr.global) {{
            %me: i64 = local_id[0]()
            %group: i64 = group_id[0]()
            %tile: ptr.local = address[@tile]()
            %is_first: bool = eq(%me, 0:i64)
            if[^clear](%is_first) {{ zero[64 8](%tile) break[^clear]() }} {{ break[^clear]() }}
            barrier[acq_rel group local]()
            {body}
            barrier[acq_rel group local]()
            %row: i64 = add(%group, 1:i64)
            %row_bytes: i64 = mul(%row, 64:i64)
            %out: ptr.global = offset(%a, %row_bytes)
            if[^copy](%is_first) {{ copy[64 8](%out, %tile) break[^copy]() }} {{ break[^copy]() }}
            return()
        }}
        kernel "k" $k("a" "" global u64)"#
    )
}

fn check_contended(device: &Device, name: &str, body: &str) {
    let module =
        text::parse("test.ir", &kernel_text(body)).unwrap_or_else(|error| panic!("{error}"));
    check(device, &module, [3, 64], &[vec![0; 4 * 8]], |at| format!("{name}, word {at}"));
}

/// The numbers are small integers, so that sums are exact in any order. The last counter of each
/// space adds up what the atomics on the one before it return, which is every count once.
#[device_test(also(vulkan_words))]
fn no_update_is_lost(device: &Device) {
    for ty in float_types(device) {
        let size = ty.bytes();
        let mut body = format!(
            "%odd: i64 = and(%me, 1:i64)
            %bin: i64 = mul(%odd, {size}:i64)
            %centred: i64 = sub(%me, 20:i64)
            %x: {ty} = signed_to_float(%centred)
            %is_early: bool = ult(%me, 7:i64)\n"
        );
        for (base, space, order) in [("a", "global", "relaxed"), ("tile", "local", "acq_rel")] {
            let [least, greatest, tickets, total] = [2, 3, 4, 5].map(|index| index * size);
            body += &format!(
                "%sum: ptr.{space} = offset(%{base}, %bin)
                %least: ptr.{space} = offset(%{base}, {least}:i64)
                %greatest: ptr.{space} = offset(%{base}, {greatest}:i64)
                %tickets: ptr.{space} = offset(%{base}, {tickets}:i64)
                %total: ptr.{space} = offset(%{base}, {total}:i64)
                %old: {ty} = atomic[fadd {order} device](%sum, 2.0:{ty})
                %old: {ty} = atomic[fmin {order} device](%least, %x)
                %old: {ty} = atomic[fmax {order} device](%greatest, %x)
                if[^few](%is_early) {{
                    %ticket: {ty} = atomic[fadd {order} device](%tickets, 1.0:{ty})
                    %old: {ty} = atomic[fadd {order} device](%total, %ticket)
                    break[^few]()
                }} {{ break[^few]() }}\n"
            );
        }
        check_contended(device, &ty.to_string(), &body);
    }
}

#[device_test(also(vulkan_words))]
fn atomics_on_16_bits_leave_their_neighbours_alone(device: &Device) {
    let body = "
        %is_early: bool = ult(%me, 31:i64)
        if[^few](%is_early) {
            %bytes: i64 = mul(%me, 2:i64)
            %own: ptr.local = offset(%tile, %bytes)
            %x: i16 = trunc(%me)
            %y: i16 = mul(%x, -4321:i16)
            atomic[store release group](%own, %y)
            %first: i16 = atomic[exchange relaxed group](%own, %x)
            %second: i16 = atomic[compare_exchange acq_rel group](%own, %x, %first)
            %third: i16 = atomic[compare_exchange relaxed group](%own, 1:i16, 2:i16)
            %fourth: i16 = atomic[load acquire group](%own)
            %pair: i16 = add(%second, %third)
            %all: i16 = add(%pair, %fourth)
            atomic[store relaxed group](%own, %all)
            %shared: ptr.global = offset(%a, %bytes)
            %old: i16 = atomic[exchange relaxed device](%shared, %all)
            break[^few]()
        } { break[^few]() }";
    check_contended(device, "i16", body);
}

/// The word that holds the last half reaches beyond the slice, and in the end beyond the buffer.
#[device_test(also(vulkan_words))]
fn halves_at_the_edges_of_a_buffer(device: &Device) -> petrary::Result<()> {
    let text = "kernel void k(global atomic_half *h) { atomic_fetch_max(h, 2); }";
    let kernel = kernel(device, "-cl-std=CL3.0", text)?;
    let queue = device.queue()?;
    let whole = device.buffer(&[1u16; 5])?;
    for index in [1, 4] {
        // SAFETY: the kernel accesses only the slice's one half.
        unsafe { queue.launch(4, &kernel, &[&whole.slice(index..index + 1)?]) }?;
    }
    assert_eq!(queue.read(&whole)?, [1, 0x4000, 1, 1, 0x4000]);
    Ok(())
}

/// Typed memory takes the instruction only if it holds nothing but floats, as `sums` and `part` do.
#[device_test]
fn memory_that_holds_only_floats(device: &Device) -> petrary::Result<()> {
    let text = "
        #define RELAXED memory_order_relaxed, memory_scope_work_group
        kernel void k(global atomic_float *sums, global const float *step) {
            local atomic_float part;
            if (get_local_id(0) == 0) atomic_store_explicit(&part, 1, RELAXED);
            barrier(CLK_LOCAL_MEM_FENCE);
            atomic_fetch_add_explicit(&part, *step, RELAXED);
            atomic_fetch_sub_explicit(sums, *step, RELAXED);
            barrier(CLK_LOCAL_MEM_FENCE);
            if (get_local_id(0) != 0) return;
            float total = atomic_load_explicit(&part, RELAXED);
            float old = atomic_exchange_explicit(sums + 1, total, RELAXED);
            atomic_store_explicit(sums + 2, old + atomic_load_explicit(sums + 3, RELAXED), RELAXED);
        }";
    let kernel = kernel(device, "-cl-std=CL3.0", text)?;
    let queue = device.queue()?;
    let range = petrary::Range::from(40).in_groups_of(40);
    for shares_buffer in [false, true] {
        let sums = device.buffer(&[0.0f32, 3.0, 0.0, 0.5])?;
        let step = if shares_buffer { sums.slice(3..4)? } else { device.buffer(&[0.5f32])? };
        // SAFETY: the kernel accesses four sums and one step, and only reads the last sum.
        unsafe { queue.launch(range, &kernel, &[&sums, &step]) }?;
        assert_eq!(queue.read(&sums)?, [-20.0, 21.0, 3.5, 0.5]);
    }
    Ok(())
}
