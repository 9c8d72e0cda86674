//! Images and samplers in `run`, `compile` and `warm`.

use std::fs;

use png::{BitDepth, ColorType};
use test_support::device_test;

use crate::Folder;

/// The greys 0, 85, 170 and 255 in two rows. The `png` crate writes no interlaced files.
const INTERLACED: &[u8] = b"\
    \x89\x50\x4e\x47\x0d\x0a\x1a\x0a\x00\x00\x00\x0d\x49\x48\x44\x52\x00\x00\x00\x02\x00\x00\
    \x00\x02\x08\x00\x00\x00\x01\x20\xda\x62\x6e\x00\x00\x00\x0f\x49\x44\x41\x54\x78\xda\x63\
    \x60\x60\x08\x65\x58\xf5\x1f\x00\x03\xae\x01\xff\xf8\xa7\x59\xd3\x00\x00\x00\x00\x49\x45\
    \x4e\x44\xae\x42\x60\x82";

const KERNELS: &str = "
    #define AT (int2)(get_global_id(0), get_global_id(1))
    kernel void copy(image2d_t from, write_only image2d_t to) {
        write_imagef(to, AT, read_imagef(from, AT));
    }
    kernel void shift(image2d_t from, sampler_t sampler, write_only image2d_t to) {
        write_imagef(to, AT, read_imagef(from, sampler, (convert_float2(AT) + (float2)(1, 0.5f)) / 2));
    }
    kernel void count(read_write image3d_t cube) {
        int4 at = (int4)(AT, get_global_id(2), 0);
        write_imageui(cube, at, read_imageui(cube, at) + at.x + 10 * at.y + 100 * at.z);
    }";
const COPY: &str = "petrary run k.cl --kernel copy --global 2,2";

fn encode(colour: ColorType, depth: BitDepth, rows: &[u8]) -> Vec<u8> {
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, 2, 2);
    encoder.set_color(colour);
    encoder.set_depth(depth);
    if colour == ColorType::Indexed {
        encoder.set_palette([255, 170, 85, 0].map(|grey| [grey; 3]).concat());
    }
    encoder.write_header().unwrap().write_image_data(rows).unwrap();
    file
}

fn decode(folder: &Folder, name: &str) -> (ColorType, BitDepth, Vec<u8>) {
    let file = std::io::Cursor::new(fs::read(folder.path(name)).unwrap());
    let mut reader = png::Decoder::new(file).read_info().unwrap();
    let mut rows = vec![0; reader.output_buffer_size().unwrap()];
    let frame = reader.next_frame(&mut rows).unwrap();
    (frame.color_type, frame.bit_depth, rows)
}

fn folder() -> Folder {
    let folder = Folder::with(&[("k.cl", KERNELS)]);
    folder.write("grey.png", INTERLACED);
    folder
}

#[test]
fn a_picture_is_the_same_however_it_was_saved() {
    let folder = folder();
    let greys = [0, 85, 170, 255];
    let rgba = greys.map(|grey| [grey, grey, grey, 255]).concat();
    let files = [
        INTERLACED.to_vec(),
        encode(ColorType::Grayscale, BitDepth::Two, &[0b0001_0000, 0b1011_0000]),
        encode(ColorType::Grayscale, BitDepth::Sixteen, &greys.map(|grey| [grey; 2]).concat()),
        encode(ColorType::GrayscaleAlpha, BitDepth::Eight, &greys.map(|it| [it, 255]).concat()),
        encode(ColorType::Indexed, BitDepth::Four, &[0x32, 0x10]),
        encode(ColorType::Rgb, BitDepth::Sixteen, &greys.map(|grey| [grey; 6]).concat()),
        encode(ColorType::Rgba, BitDepth::Eight, &rgba),
    ];
    for (index, file) in files.iter().enumerate() {
        folder.write("in.PNG", file);
        folder.expect(
            &format!("{COPY} --arg from=in.PNG --arg to=zeros:2,2 --save to=o.png"),
            0,
            &[],
        );
        assert_eq!(
            decode(&folder, "o.png"),
            (ColorType::Rgba, BitDepth::Eight, rgba.clone()),
            "{index}"
        );
    }
}

#[test]
fn formats_convert_on_the_way_in_and_out() {
    let folder = folder();
    let deep: Vec<u8> = (0..32).map(|index| 7 * index + 1).collect();
    folder.write("deep.png", encode(ColorType::Rgba, BitDepth::Sixteen, &deep));
    for format in ["", ":rgba-float32"] {
        let arguments = format!("--arg from=deep.png{format} --arg to=zeros:2x2:rgba-unorm16");
        folder.expect(&format!("{COPY} {arguments} --save to=o.png --save from=i.png"), 0, &[]);
        for name in ["o.png", "i.png"] {
            assert_eq!(decode(&folder, name), (ColorType::Rgba, BitDepth::Sixteen, deep.clone()));
        }
    }

    let colours: Vec<u8> = (0..16).map(|index| 16 * index).collect();
    folder.write("colours.png", encode(ColorType::Rgba, BitDepth::Eight, &colours));
    let arguments = "--arg from=colours.png:sbgra-unorm8 --arg to=zeros:2,2:srgba-unorm8";
    folder.expect(&format!("{COPY} {arguments} --save to=o.npy --save from=i.png"), 0, &[]);
    assert_eq!(folder.numbers("o.npy"), (vec![2, 2, 4], colours.clone()));
    assert_eq!(decode(&folder, "i.png").2, colours);

    let arguments = "--arg from=grey.png:r-float32 --arg to=zeros:2,2:r-unorm8";
    folder.expect(&format!("{COPY} {arguments} --save to=o.png --save from=i.npy"), 0, &[]);
    let greys = vec![0, 85, 170, 255];
    assert_eq!(decode(&folder, "o.png"), (ColorType::Grayscale, BitDepth::Eight, greys));
    assert_eq!(folder.numbers("i.npy"), (vec![2, 2], vec![0.0f32, 1.0 / 3.0, 2.0 / 3.0, 1.0]));
}

#[test]
fn arrays_hold_images_of_any_kind() {
    let folder = folder();
    let count = "petrary run k.cl --kernel count --global 3,1,2 --save cube=cube.npy";
    folder.expect(&format!("{count} --arg cube=zeros:3,1,2:r-uint16"), 0, &[]);
    folder.expect(&format!("{count} --arg cube=cube.npy:r-uint16"), 0, &[]);
    assert_eq!(folder.numbers("cube.npy"), (vec![2, 1, 3], vec![0u16, 2, 4, 200, 202, 204]));
    folder.expect(&format!("{count} --arg cube=cube.npy:r-uint8"), 1, &["1 `uint16`", "1 `uint8`"]);

    let flat = "petrary run k.cl --kernel count --global 1,7000,1 --save cube=o.png";
    folder.expect(&format!("{flat} --arg cube=zeros:1,7000,1:r-uint32"), 0, &["hold 446 of"]);
    folder.expect(&format!("{flat} --arg cube=zeros:1,7000,2:r-uint32"), 1, &["two dimensions"]);
}

#[device_test]
fn a_warmed_kernel_takes_a_sampler(id: &str) {
    let folder = folder();
    folder.expect(&format!("petrary warm k.cl --device {id}"), 0, &["3 built"]);
    let shift = format!(
        "PETRARY_CACHE=required petrary run k.cl --kernel shift --device {id} --global 2,2 \
         --arg from=grey.png --arg to=zeros:2,2:r-float32 --save to=o.npy"
    );
    for (modes, sixths) in [("repeat", [1.0, 1.0, 5.0, 5.0]), ("clamp", [1.0, 1.0, 5.0, 3.0])] {
        folder.expect(&format!("{shift} --arg sampler=linear,{modes},normalized"), 0, &[]);
        let (_, found) = folder.numbers::<f32>("o.npy");
        let is_close =
            found.iter().zip(sixths).all(|(it, sixths)| (it - sixths / 6.0).abs() < 1e-6);
        assert!(is_close, "{modes}: {found:?}");
    }
}

#[test]
fn the_text_of_the_ir_keeps_images_and_samplers() {
    let folder = folder();
    folder.expect("petrary compile k.cl --target ir --kernel shift -o k.ir", 0, &[]);
    let arguments = "--arg 0=grey.png --arg 1=normalized --arg 2=zeros:2,2:r-unorm8";
    folder.expect(&format!("petrary run k.ir --global 2,2 {arguments} --save 2=o.png"), 0, &[]);
    assert_eq!(decode(&folder, "o.png").2, [85, 85, 255, 255]);
}

#[test]
fn wrong_images_and_samplers_are_explained() {
    let folder = folder();
    folder.write("short.png", &INTERLACED[..48]);
    let mut damaged = INTERLACED.to_vec();
    damaged[20] ^= 1;
    folder.write("damaged.png", damaged);
    folder.write("photo.png", b"\xff\xd8\xff\xe0");
    for (from, words) in [
        ("short.png", "cut short"),
        ("damaged.png", "it is damaged"),
        ("photo.png", "not a PNG file"),
        ("missing.png", "cannot read missing.png"),
        ("7", "it takes FILE.png"),
        ("grey.png:rgba8", "such as rgba-unorm8"),
        ("grey.png:bgra-float32", "has only the types unorm8"),
        ("grey.png:r-int8", "the number 170"),
        ("zeros:4", "2 numbers"),
        ("zeros:0,4", "cannot have the size"),
        ("zeros:4000000000,4000000000", "that cpu allows"),
    ] {
        folder.expect(
            &format!("{COPY} --arg from={from} --arg to=zeros:2,2"),
            1,
            &["`from`", words],
        );
    }
    let images = "--arg from=grey.png --arg to=zeros:2,2";
    folder.expect(&format!("{COPY} {images} --save to=o.jpg"), 1, &["must end in .png or .npy"]);
    for (modes, words) in [
        ("bilinear", "those are nearest, linear"),
        ("linear,nearest", "only one of"),
        ("repeat", "`normalized`"),
    ] {
        let line = format!("petrary run k.cl --kernel shift --global 2,2 {images} --arg 1={modes}");
        folder.expect(&line, 1, &[words]);
    }
}
