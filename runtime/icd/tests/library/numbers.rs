//! The extensions for float atomics, dot products and bit fields.

use opencl3::device::get_device_data;
use test_support::device_test;

use crate::on_device;

#[device_test]
fn the_queries_agree_with_the_compilers_macros(id: &str) {
    on_device(id, |setup| {
        let extensions = setup.device.extensions()?;
        let mut text = String::new();
        let mut require = |name: &str| text += &format!("#ifndef {name}\n#error {name}\n#endif\n");
        for name in
            ["cl_ext_float_atomics", "cl_khr_extended_bit_ops", "cl_khr_integer_dot_product"]
        {
            assert!(extensions.split(' ').any(|listed| listed == name), "{extensions}");
            require(name);
        }
        let mut features = Vec::new();
        for feature in setup.device.opencl_c_features()? {
            let name = feature.name.iter().take_while(|&&letter| letter != 0);
            features.push(String::from_iter(name.map(|&letter| char::from(letter))));
        }
        for name in &features {
            require(name);
        }
        setup.kernel("-cl-std=CL3.0", &(text + "kernel void k() {}"))?;

        for (query, width) in [(0x4231, 32), (0x4232, 64), (0x4233, 16)] {
            let is_listed =
                features.contains(&format!("__opencl_c_ext_fp{width}_local_atomic_add"));
            let expected: u64 = if is_listed { 0x7_0007 } else { 0 };
            assert!(is_listed || width == 64);
            assert_eq!(
                get_device_data(setup.device.id(), query),
                Ok(expected.to_ne_bytes().into())
            );
        }
        assert_eq!(setup.device.integer_dot_product_capabilities_khr()?, 3);
        let accelerated = setup.device.integer_dot_product_acceleration_properties_8bit_khr()?;
        assert_eq!(accelerated.accumulating_saturating_signed_accelerated, 0);
        assert!(!id.starts_with("cpu") || accelerated.signed_accelerated == 0);
        Ok(())
    });
}
