//! Arguments of every kind reach the kernel, and the error for a wrong one names its parameter.

use petrary::{Argument, Device, Local, Plain, Queue, Result, Source};
use test_support::{assert_mentions, device_test, error_message, kernel};

#[derive(Clone, Copy)]
#[repr(C)]
struct Settings {
    bytes: [i8; 2],
    half: u16,
    scale: f32,
    list: [i64; 3],
}

// SAFETY: the struct has no padding, and every bit pattern is valid.
unsafe impl Plain for Settings {}

#[device_test]
fn values_of_every_kind_arrive(device: &Device, queue: &Queue) -> Result<()> {
    let text = "typedef struct { char bytes[2]; ushort half_word; float scale; long list[3]; \
        } Settings;
        __attribute__((noinline)) long pick(Settings s, int at) { return s.list[at]; }
        kernel void k(char c, global long *out, Settings s, ushort h, int3 v, \
            constant Settings *more, uchar4 b, long w) {
            int i = get_global_id(0);
            out[i] = (long[]){c, h, v.x + v.z, b.w, w, s.bytes[1], s.half_word, s.scale, \
                more[1].list[2]}[i] + pick(s, i % 3);
        }";
    let settings = Settings { bytes: [1, -2], half: 40_000, scale: 8.5, list: [0, 1 << 50, -1000] };
    let plain = [-7, 65_000, 13, 200, i64::MIN / 2, -2, 40_000, 8, -1000];
    let out = device.zeros::<i64>(9)?;
    let more = device.buffer(&[settings; 2])?;
    let arguments: [&dyn Argument; 8] = [
        &-7i8,
        &out,
        &settings,
        &65_000u16,
        &[3, 0, 10],
        &more,
        &[0u8, 0, 0, 200],
        &(i64::MIN / 2),
    ];
    // SAFETY: the kernel writes nine values, and reads two structs.
    unsafe { queue.launch(9, &kernel(device, "", text)?, &arguments) }?;
    assert_eq!(queue.read(&out)?, Vec::from_iter((0..9).map(|i| plain[i] + settings.list[i % 3])));
    Ok(())
}

#[device_test]
fn arguments_beyond_the_argument_block_arrive(device: &Device, queue: &Queue) -> Result<()> {
    let params: String = (0..40).map(|index| format!(", long16 v{index}")).collect();
    let sum: String = (0..40).map(|index| format!(" + {index} * v{index}")).collect();
    let text = format!(
        "typedef struct {{ int words[3000]; }} Table;
        kernel void k(global long16 *out, Table table{params}) {{
            size_t i = get_global_id(1);
            if (i % 66000 < 2) out[i % 66000 + i / 66000 * 2] = table.words[i % 2999]{sum};
        }}"
    );
    let table = Vec::from_iter(0..3000);
    let vectors: Vec<[i64; 16]> =
        (0..40).map(|index| std::array::from_fn(|lane| index * 100 + lane as i64)).collect();
    let sum =
        |lane: usize| (0..).zip(&vectors).map(|(index, vector)| index * vector[lane]).sum::<i64>();
    let out = device.zeros::<[i64; 16]>(4)?;
    let mut arguments: Vec<&dyn Argument> = vec![&out, &table];
    arguments.extend(vectors.iter().map(|vector| vector as &dyn Argument));
    // A GPU needs several dispatches for so many groups, and each has its own spilled arguments.
    let range = petrary::Range::from([1, 66_002]).in_groups_of([1, 1]);
    // SAFETY: the kernel writes four vectors.
    unsafe { queue.launch(range, &kernel(device, "", &text)?, &arguments) }?;
    let expected =
        [0, 1, 66_000, 66_001].map(|item| std::array::from_fn(|lane| item % 2999 + sum(lane)));
    assert_eq!(queue.read(&out)?, expected);
    Ok(())
}

#[device_test]
fn local_pointers_get_memory_of_their_own(device: &Device, queue: &Queue) -> Result<()> {
    let text = "kernel void k(global int *out, local char *bytes, local int *words) {
        local int fixed[5];
        int i = get_local_id(0);
        bytes[i] = i, words[i] = 100 * i + get_group_id(0), fixed[i] = 10000 * i;
        barrier(CLK_LOCAL_MEM_FENCE);
        out[get_global_id(0)] = 10 * bytes[4 - i] + words[4 - i] + fixed[4 - i];
    }";
    let kernel = kernel(device, "", text)?;
    let out = device.zeros::<i32>(10)?;
    let range = petrary::Range::from(10).in_groups_of(5);
    // SAFETY: each array holds at least a value for each work-item of a group.
    let launch = |bytes: usize| unsafe {
        queue.launch(range, &kernel, &[&out, &Local::<i8>::new(bytes), &Local::<i32>::new(5)])
    };
    let limit = device.limits().local_bytes as usize;
    for bytes in [5, limit - 1024] {
        launch(bytes)?;
        assert_eq!(
            queue.read(&out)?,
            Vec::from_iter((0..10).map(|i| 10_110 * (4 - i % 5) + i / 5))
        );
    }
    assert_mentions(&error_message(launch(limit)), &["local memory", &limit.to_string()]);
    assert_mentions(&error_message(launch(usize::MAX)), &["local memory"]);
    Ok(())
}

#[device_test]
fn one_buffer_may_be_passed_twice(device: &Device, queue: &Queue) -> Result<()> {
    let text = "kernel void k(global const int *from, global int *to) { to[0] = 5; \
        to[1] = from[0] + 1; to[2] = from == to; }";
    let both = device.zeros::<i32>(3)?;
    // SAFETY: the kernel uses three words.
    unsafe { queue.launch(1, &kernel(device, "", text)?, &[&both, &both]) }?;
    assert_eq!(queue.read(&both)?, [5, 6, 1]);
    Ok(())
}

#[device_test]
fn more_buffers_than_webgpu_binds_arrive_even_twice(device: &Device, queue: &Queue) -> Result<()> {
    let params: String = (0..20).map(|index| format!("global uchar *p{index}, ")).collect();
    let body: String =
        (1..20).map(|index| format!("p{index}[i] += p{}[i] + table[n];", index - 1)).collect();
    let text = format!(
        "constant uchar table[] = {{0, 1}}; kernel void k({params}int n) {{ size_t i = \
         get_global_id(0); {body} }}"
    );
    let mut expected = Vec::from_iter((0..17).map(|index| [index, 2 * index, 100]));
    let buffers =
        expected.iter().map(|bytes: &[u8; 3]| device.buffer(bytes)).collect::<Result<Vec<_>>>()?;
    let order = [0, 1, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 0, 12, 13, 14, 10, 15, 16];
    let mut arguments = Vec::from_iter(order.map(|index| &buffers[index] as &dyn Argument));
    arguments.push(&1);
    // SAFETY: each buffer has three bytes.
    unsafe { queue.launch(3, &kernel(device, "", &text)?, &arguments) }?;
    for pair in order.windows(2) {
        expected[pair[1]] = [0, 1, 2]
            .map(|i| expected[pair[1]][i].wrapping_add(expected[pair[0]][i]).wrapping_add(1));
    }
    assert_eq!(
        buffers.iter().map(|buffer| queue.read(buffer)).collect::<Result<Vec<_>>>()?,
        expected
    );
    Ok(())
}

#[device_test]
fn a_wrong_argument_names_its_parameter(device: &Device, queue: &Queue) -> Result<()> {
    let text =
        "kernel void k(global float *data, uint count, local float *scratch) { data[0] = count; }";
    let kernel = kernel(device, "", text)?;
    let floats = device.zeros::<f32>(1)?;
    let ints = device.zeros::<i32>(1)?;
    // SAFETY: the kernel writes one value.
    let launch = |arguments: &[&dyn Argument]| unsafe { queue.launch(1, &kernel, arguments) };
    let scratch = Local::<f32>::new(1);
    for (arguments, words) in [
        (&[&floats as &dyn Argument, &1u32][..], ["takes 3", "none for `scratch`"]),
        (&[&floats, &1u32, &scratch, &1u32], ["takes 3", "got 4"]),
        (&[&ints, &1u32, &scratch], ["`data`", "a buffer of `i32`"]),
        (&[&1.0f32, &1u32, &scratch], ["`data`", "global float *"]),
        (&[&floats, &1.0f32, &scratch], ["`count`", "`f32`"]),
        (&[&floats, &1usize, &scratch], ["`count`", "`usize`"]),
        (&[&floats, &-1, &scratch], ["`count`", "does not fit"]),
        (&[&floats, &1u32, &floats], ["`scratch`", "a buffer"]),
        (&[&floats, &1u32, &Local::<f32>::new(0)], ["`scratch`", "no local memory"]),
    ] {
        assert_mentions(&error_message(launch(arguments)), &words);
    }
    launch(&[&floats, &7, &scratch])?;
    assert_eq!(queue.read(&floats)?, [7.0]);
    Ok(())
}

#[device_test]
fn kernels_share_the_variables_of_their_own_program(device: &Device, queue: &Queue) -> Result<()> {
    let text = "global int count = 10; global int *global where = &count;
        kernel void add(int n) { *where += n; }
        kernel void get(global int *out) { *out = count; }";
    let source = Source::new("count.cl", text).options("-cl-std=CL2.0");
    let out = device.zeros::<i32>(1)?;
    let programs = [device.build(&source)?, device.build(&source)?];
    assert_mentions(&error_message(programs[0].kernel("put")), &["`put`", "`add`, `get`"]);
    for (program, amount, expected) in [(0, 1, 11), (1, 5, 15), (0, 2, 13)] {
        // SAFETY: they write one word.
        unsafe {
            queue.launch(1, &programs[program].kernel("add")?, &[&amount])?;
            queue.launch(1, &programs[program].kernel("get")?, &[&out])?;
        }
        assert_eq!(queue.read(&out)?, [expected]);
    }
    Ok(())
}

#[device_test]
fn a_vector_of_three_takes_the_room_of_four(device: &Device, queue: &Queue) -> Result<()> {
    let k = kernel(device, "", "kernel void k(global int3 *x) { x[get_global_id(0)].z = 1; }")?;
    let packed = device.zeros::<[i32; 3]>(4)?;
    let padded = device.zeros::<[i32; 4]>(2)?;
    // SAFETY: either buffer has room for two vectors.
    let launch = |x: &dyn petrary::Argument| unsafe { queue.launch(2, &k, &[x]) };
    assert_mentions(&error_message(launch(&packed)), &["`x`", "[i32; 3]", "four"]);
    launch(&padded)?;
    assert_eq!(queue.read(&padded)?, [[0, 0, 1, 0]; 2]);
    Ok(())
}
