//! The types of `glam` and `num-complex`, which must agree with those crates on the host.

use glam::{DMat3, DVec3, IVec3, Mat2, Mat3, Mat4, Quat, UVec2, Vec2, Vec3, Vec3A, Vec4, vec3};
use num_complex::{Complex, Complex32};
use petrary::{Device, Queue, Result, block, device};
use test_support::device_test;

/// Runs a `fn([Vec4; 4]) -> [Vec4; N]` on a device and on the host, and compares the results.
macro_rules! assert_close {
    ($device:expr, $queue:expr, $function:path) => {{
        let mut random = fastrand::Rng::with_seed(1);
        let mut vector = || Vec4::from_array([(); 4].map(|()| 4.0 * random.f32() - 2.0));
        let inputs = Vec::from_iter((0..50).map(|_| [(); 4].map(|()| vector())));
        let expected = Vec::from_iter(inputs.iter().map(|&input| $function(input)));
        let inputs = $device.buffer(&inputs)?;
        let mut out = $device.buffer(&vec![expected[0].map(|_| Vec4::NAN); inputs.len()])?;
        $queue.enqueue(inputs.len(), block!(|i| out[i] = $function(inputs[i])))?;
        for (found, expected) in $queue.read(&out)?.into_iter().zip(expected) {
            for (index, (found, expected)) in found.into_iter().zip(expected).enumerate() {
                let limit = 1e-4 * (1.0 + expected.length());
                let name = stringify!($function);
                assert!(found.abs_diff_eq(expected, limit), "{name}[{index}]: {found} {expected}");
            }
        }
    }};
}

#[device]
fn vectors([a, b, c, d]: [Vec4; 4]) -> [Vec4; 19] {
    let [u, v] = [a.truncate(), b.truncate()];
    let [unit, normal] = [u.normalize(), v.normalize_or_zero()];
    let mut changed = Vec3A::from(u) + Vec3A::ONE;
    changed.y *= 2.0;
    changed[(a.x > 0.0) as usize * 2] -= 1.0;
    changed /= Vec3A::splat(3.0);
    let whole = (u * 9.0).as_ivec3() % IVec3::new(2, 3, 4) - 1;
    let flat: Vec2 = (c.z, c.w).into();
    [
        (2.0 * a - b * c + 1.0) / (d.abs() + 1.0) + -a,
        u.cross(v).extend(u.dot(v)),
        a.min(b).max(c) + d.clamp(Vec4::NEG_ONE, Vec4::splat(0.5)),
        Vec4::new(a.length(), a.length_recip(), a.distance(b), a.distance_squared(b)),
        Vec4::from([a.min_element(), a.max_element(), a.element_sum(), a.element_product()]),
        unit.reflect(normal).extend(flat.perp_dot(Vec2::new(d.x, d.y))),
        unit.refract(normal, 1.2).extend(flat.perp().x),
        a.lerp(b, 0.25) + a.midpoint(c) + a.mul_add(b, c),
        a.project_onto(b) + 2.0 * a.reject_from(c) + a.clamp_length_max(2.0),
        a.floor() + 2.0 * b.ceil() + 4.0 * c.fract() + 8.0 * d.trunc() + a.signum(),
        a.exp() + b.sin() + c.cos() + d.abs().sqrt().powf(1.5).copysign(a) + a.abs().ln(),
        a.rem_euclid(Vec4::splat(0.75)) + b.recip(),
        Vec3::from(changed).extend(whole.abs().element_sum() as f32),
        (whole.signum() + whole.div_euclid(IVec3::splat(2)) * whole.rem_euclid(IVec3::splat(3)))
            .as_vec3()
            .extend(0.0),
        (flat.abs() * 5.0).as_uvec2().max(UVec2::ONE).as_vec2().extend(1.0).extend(2.0),
        [a, b, c].iter().sum::<Vec4>() + Vec4::default() + Vec4::from_slice(&d.to_array()),
        Vec3::ZERO
            .try_normalize()
            .unwrap_or(vec3(1.0, 2.0, 3.0))
            .extend((a == a.min(a + b)) as u8 as f32),
        Vec3::ZERO.normalize_or(u).extend((a.is_finite() && !a.is_nan()) as u8 as f32),
        Vec4::splat(a.abs_diff_eq(b, 2.0) as u8 as f32),
    ]
}

#[device]
fn rotations([a, b, c, d]: [Vec4; 4]) -> [Vec4; 16] {
    let [p, q] =
        [Quat::from_vec4(a).normalize(), Quat::from_axis_angle(b.truncate().normalize(), b.w)];
    let v = c.truncate();
    let of = |rotation: Quat| Vec4::from_array(rotation.to_array());
    let turns =
        Quat::from_rotation_x(d.x) * Quat::from_rotation_y(d.y) * Quat::from_rotation_z(d.z);
    // The large diagonal keeps the matrix far from singular.
    let m = Mat4::from_cols(a, b, c, d) + Mat4::from_diagonal(Vec4::splat(9.0));
    let small = Mat3::from_mat4(m);
    let flat = Mat2::from_cols_array(&[m.x_axis.x, a.y, b.x, m.y_axis.y]) * Mat2::from_angle(d.x);
    let moved = Mat4::from_scale_rotation_translation(v, p, d.truncate());
    let steps = Mat4::from_rotation_x(a.x)
        * Mat4::from_translation(v)
        * Mat4::from_rotation_y(a.y)
        * Mat4::from_scale(v)
        * Mat4::from_rotation_z(a.z)
        * Mat4::from_rotation_translation(q, v);
    [
        of(p * q) + 2.0 * of(p.inverse()) + of(Quat::default()),
        (p * v).extend(p.dot(q) + (p * 2.0).length()),
        of(turns) + of(Quat::from_scaled_axis(v)),
        of(p.lerp(q, 0.3)),
        of(p.slerp(q, 0.3)),
        m * a + m.row(1) - m.col(2),
        (m * m.transpose() - 2.0 * m).w_axis,
        m.inverse() * Vec4::new(1.0, 20.0, 30.0, 40.0),
        Vec4::new(m.determinant(), small.determinant(), flat.determinant(), 0.0),
        (small.inverse() * v * 9.0).extend((flat.inverse() * Vec2::new(9.0, 20.0)).element_sum()),
        moved.transform_point3(v).extend(0.0),
        moved.transform_vector3(v).extend(Mat4::default().to_cols_array()[5]),
        m.project_point3(v * 0.1).extend(0.0),
        steps.mul_vec4(d),
        (Mat3::from_rotation_x(a.x) * Mat3::from_rotation_y(a.y) * Mat3::from_rotation_z(a.z) * v)
            .extend(0.0),
        Mat3::from_quat(p).mul_mat3(&small).z_axis.extend(0.0),
    ]
}

#[device]
fn complex([a, b, ..]: [Vec4; 4]) -> [Vec4; 9] {
    let z = Complex::new(a.x, a.y);
    let w = Complex32 { re: a.z, im: a.w };
    let of = |z: Complex32, w: Complex32| Vec4::new(z.re, z.im, w.re, w.im);
    let mut changed = z;
    changed *= w;
    changed -= b.x;
    [
        of(z * w + z - w, z / w),
        of(b.x + z * b.y - 1.0, b.x / z - (2.0 - w) / b.y),
        of(changed, -z.conj() + w.inv()),
        Vec4::new(z.norm(), z.norm_sqr(), z.arg(), z.l1_norm()),
        of(z.exp(), z.ln()),
        of(z.sqrt(), z.powf(b.x)),
        of(z.powi(-3), z.powu(5) + Complex32::i()),
        of(z.sin(), z.cos() + Complex32::from(b.x)),
        of(Complex32::from_polar(b.x, b.y) + Complex32::cis(b.z), [z, w].into_iter().sum()),
    ]
}

#[device_test]
fn vectors_agree_with_glam(device: &Device, queue: &Queue) -> Result<()> {
    assert_close!(device, queue, vectors);
    Ok(())
}

#[device_test]
fn quaternions_and_matrices_agree_with_glam(device: &Device, queue: &Queue) -> Result<()> {
    assert_close!(device, queue, rotations);
    Ok(())
}

#[device_test]
fn complex_numbers_agree_with_num_complex(device: &Device, queue: &Queue) -> Result<()> {
    assert_close!(device, queue, complex);
    Ok(())
}

#[device_test]
fn they_are_captured_and_held_by_buffers(device: &Device, queue: &Queue) -> Result<()> {
    let shift = Mat4::from_translation(Vec3::X);
    let mut points = device.buffer(&[Vec3A::Y, Vec3A::Z])?;
    queue.enqueue(2, block!(|i| points[i] += Vec3A::from(shift.transform_point3(Vec3::Y))))?;
    assert_eq!(queue.read(&points)?, [Vec3A::new(1.0, 2.0, 0.0), Vec3A::ONE]);

    let factor = Complex::new(0, 1);
    let mut numbers = device.buffer(&[Complex::new(2i32, 3)])?;
    queue.enqueue(1, block!(|i| numbers[i] *= factor))?;
    assert_eq!(queue.read(&numbers)?, [Complex::new(-3, 2)]);

    if device.limits().f64 {
        let scale = DMat3::from_diagonal(DVec3::new(2.0, 4.0, 8.0));
        let mut precise = device.buffer(&[DVec3::splat(1.0 + 1e-12)])?;
        queue.enqueue(1, block!(|i| precise[i] = scale.inverse() * precise[i]))?;
        assert_eq!(queue.read(&precise)?, [scale.inverse() * DVec3::splat(1.0 + 1e-12)]);
    }
    Ok(())
}
