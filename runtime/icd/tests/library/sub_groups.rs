//! The queries about sub-groups.

use opencl3::kernel::get_kernel_sub_group_info;
use test_support::device_test;

use crate::{on_device, set};

const SIZE_FOR_RANGE: u32 = 0x2033;
const COUNT_FOR_RANGE: u32 = 0x2034;
const GROUP_FOR_COUNT: u32 = 0x11b8;
const REQUIRED_SIZE: u32 = 0x410a;

#[device_test]
fn the_queries_agree_with_the_kernel(id: &str) {
    on_device(id, |setup| {
        let is_listed = setup.device.extensions()?.split(' ').any(|it| it == "cl_khr_subgroups");
        assert_eq!(is_listed, id.starts_with("cuda"));
        assert_eq!(setup.device.sub_group_independent_forward_progress()?, is_listed);
        for (attribute, required) in [("", 0), ("__attribute__((intel_reqd_sub_group_size(4)))", 4)]
        {
            let text = format!(
                "{attribute} kernel void k(global ulong *out) {{
                    out[0] = get_max_sub_group_size(), out[1] = get_num_sub_groups();
                #ifdef cl_khr_subgroups
                    out[2] = 1;
                #endif
                }}"
            );
            let kernel = setup.kernel(
                "-cl-std=CL3.0",
                &format!("__attribute__((reqd_work_group_size(64, 1, 1))) {text}"),
            )?;
            let out = setup.buffer(&[0usize; 3])?;
            set(&kernel, 0, &out)?;
            setup.launch(&kernel, 64)?;
            let ask = |name, input: usize| {
                let input = (&raw const input).cast();
                get_kernel_sub_group_info(kernel.get(), setup.device.id(), name, 8, input).unwrap()
            };
            let size = ask(SIZE_FOR_RANGE, 64).to_size();
            let count = ask(COUNT_FOR_RANGE, 64).to_size();
            assert_eq!(setup.read(&out, 3)?, [size, count, is_listed.into()]);
            assert_eq!(ask(COUNT_FOR_RANGE, 65).to_size(), count + 1);
            assert_eq!(ask(GROUP_FOR_COUNT, count).to_vec_size()[0], 64);
            assert_eq!(ask(GROUP_FOR_COUNT, count + 1).to_vec_size()[0], 0);
            assert_eq!(ask(REQUIRED_SIZE, 0).to_vec_uchar(), usize::to_ne_bytes(required));
            assert!(required == 0 || size == required);
        }
        Ok(())
    });
}
