//! The AVX-512 counterpart of each AVX2 instruction, which does the same with twice the lanes. Its
//! comparisons give a mask register, and its gathers take one.

use iced_x86::Code;

use super::form::{InstructionForm, form};

macro_rules! counterparts {
    ($($avx2:ident => $avx512:ident,)*) => {
        pub fn counterpart(form: &InstructionForm) -> &'static InstructionForm {
            match form.code {
                $(Code::$avx2 => form!($avx512),)*
                other => unreachable!("{other:?} has no counterpart in AVX-512"),
            }
        }
    };
}

counterparts! {
    VEX_Vmovups_ymm_ymmm256 => EVEX_Vmovups_zmm_k1z_zmmm512,
    VEX_Vmovups_ymmm256_ymm => EVEX_Vmovups_zmmm512_k1z_zmm,
    VEX_Vmovd_rm32_xmm => EVEX_Vmovd_rm32_xmm,
    VEX_Vmovq_rm64_xmm => EVEX_Vmovq_rm64_xmm,
    VEX_Vmovss_m32_xmm => EVEX_Vmovss_m32_k1_xmm,
    VEX_Vmovsd_m64_xmm => EVEX_Vmovsd_m64_k1_xmm,
    VEX_Vpbroadcastd_ymm_xmmm32 => EVEX_Vpbroadcastd_zmm_k1z_xmmm32,
    VEX_Vpbroadcastq_ymm_xmmm64 => EVEX_Vpbroadcastq_zmm_k1z_xmmm64,
    VEX_Vextracti128_xmmm128_ymm_imm8 => EVEX_Vextracti64x4_ymmm256_k1z_zmm_imm8,
    VEX_Vinserti128_ymm_ymm_xmmm128_imm8 => EVEX_Vinserti64x4_zmm_k1z_zmm_ymmm256_imm8,
    VEX_Vpmovzxbd_ymm_xmmm64 => EVEX_Vpmovzxbd_zmm_k1z_xmmm128,
    VEX_Vpmovzxwd_ymm_xmmm128 => EVEX_Vpmovzxwd_zmm_k1z_ymmm256,
    VEX_Vpmovzxdq_ymm_xmmm128 => EVEX_Vpmovzxdq_zmm_k1z_ymmm256,
    VEX_Vpmovsxdq_ymm_xmmm128 => EVEX_Vpmovsxdq_zmm_k1z_ymmm256,
    VEX_Vpgatherdd_ymm_vm32y_ymm => EVEX_Vpgatherdd_zmm_k1_vm32z,
    VEX_Vpgatherdq_ymm_vm32x_ymm => EVEX_Vpgatherdq_zmm_k1_vm32y,
    VEX_Vpgatherqd_xmm_vm64y_xmm => EVEX_Vpgatherqd_ymm_k1_vm64z,
    VEX_Vpgatherqq_ymm_vm64y_ymm => EVEX_Vpgatherqq_zmm_k1_vm64z,
    VEX_Vpand_ymm_ymm_ymmm256 => EVEX_Vpandd_zmm_k1z_zmm_zmmm512b32,
    VEX_Vpor_ymm_ymm_ymmm256 => EVEX_Vpord_zmm_k1z_zmm_zmmm512b32,
    VEX_Vpxor_ymm_ymm_ymmm256 => EVEX_Vpxord_zmm_k1z_zmm_zmmm512b32,
    VEX_Vpaddd_ymm_ymm_ymmm256 => EVEX_Vpaddd_zmm_k1z_zmm_zmmm512b32,
    VEX_Vpsubd_ymm_ymm_ymmm256 => EVEX_Vpsubd_zmm_k1z_zmm_zmmm512b32,
    VEX_Vpmulld_ymm_ymm_ymmm256 => EVEX_Vpmulld_zmm_k1z_zmm_zmmm512b32,
    VEX_Vpminud_ymm_ymm_ymmm256 => EVEX_Vpminud_zmm_k1z_zmm_zmmm512b32,
    VEX_Vpmaxud_ymm_ymm_ymmm256 => EVEX_Vpmaxud_zmm_k1z_zmm_zmmm512b32,
    VEX_Vpminsd_ymm_ymm_ymmm256 => EVEX_Vpminsd_zmm_k1z_zmm_zmmm512b32,
    VEX_Vpmaxsd_ymm_ymm_ymmm256 => EVEX_Vpmaxsd_zmm_k1z_zmm_zmmm512b32,
    VEX_Vpsllvd_ymm_ymm_ymmm256 => EVEX_Vpsllvd_zmm_k1z_zmm_zmmm512b32,
    VEX_Vpsrlvd_ymm_ymm_ymmm256 => EVEX_Vpsrlvd_zmm_k1z_zmm_zmmm512b32,
    VEX_Vpsravd_ymm_ymm_ymmm256 => EVEX_Vpsravd_zmm_k1z_zmm_zmmm512b32,
    VEX_Vpaddq_ymm_ymm_ymmm256 => EVEX_Vpaddq_zmm_k1z_zmm_zmmm512b64,
    VEX_Vpsubq_ymm_ymm_ymmm256 => EVEX_Vpsubq_zmm_k1z_zmm_zmmm512b64,
    VEX_Vpmuludq_ymm_ymm_ymmm256 => EVEX_Vpmuludq_zmm_k1z_zmm_zmmm512b64,
    VEX_Vpmuldq_ymm_ymm_ymmm256 => EVEX_Vpmuldq_zmm_k1z_zmm_zmmm512b64,
    VEX_Vpsllvq_ymm_ymm_ymmm256 => EVEX_Vpsllvq_zmm_k1z_zmm_zmmm512b64,
    VEX_Vpsrlvq_ymm_ymm_ymmm256 => EVEX_Vpsrlvq_zmm_k1z_zmm_zmmm512b64,
    VEX_Vpshufb_ymm_ymm_ymmm256 => EVEX_Vpshufb_zmm_k1z_zmm_zmmm512,
    VEX_Vpshufd_ymm_ymmm256_imm8 => EVEX_Vpshufd_zmm_k1z_zmmm512b32_imm8,
    VEX_Vpermd_ymm_ymm_ymmm256 => EVEX_Vpermd_zmm_k1z_zmm_zmmm512b32,
    VEX_Vpsadbw_ymm_ymm_ymmm256 => EVEX_Vpsadbw_zmm_zmm_zmmm512,
    VEX_Vpslld_ymm_ymm_imm8 => EVEX_Vpslld_zmm_k1z_zmmm512b32_imm8,
    VEX_Vpsrld_ymm_ymm_imm8 => EVEX_Vpsrld_zmm_k1z_zmmm512b32_imm8,
    VEX_Vpsrad_ymm_ymm_imm8 => EVEX_Vpsrad_zmm_k1z_zmmm512b32_imm8,
    VEX_Vpsllq_ymm_ymm_imm8 => EVEX_Vpsllq_zmm_k1z_zmmm512b64_imm8,
    VEX_Vpsrlq_ymm_ymm_imm8 => EVEX_Vpsrlq_zmm_k1z_zmmm512b64_imm8,
    VEX_Vaddps_ymm_ymm_ymmm256 => EVEX_Vaddps_zmm_k1z_zmm_zmmm512b32_er,
    VEX_Vsubps_ymm_ymm_ymmm256 => EVEX_Vsubps_zmm_k1z_zmm_zmmm512b32_er,
    VEX_Vmulps_ymm_ymm_ymmm256 => EVEX_Vmulps_zmm_k1z_zmm_zmmm512b32_er,
    VEX_Vdivps_ymm_ymm_ymmm256 => EVEX_Vdivps_zmm_k1z_zmm_zmmm512b32_er,
    VEX_Vfmadd132ps_ymm_ymm_ymmm256 => EVEX_Vfmadd132ps_zmm_k1z_zmm_zmmm512b32_er,
    VEX_Vfmadd213ps_ymm_ymm_ymmm256 => EVEX_Vfmadd213ps_zmm_k1z_zmm_zmmm512b32_er,
    VEX_Vfmadd231ps_ymm_ymm_ymmm256 => EVEX_Vfmadd231ps_zmm_k1z_zmm_zmmm512b32_er,
    VEX_Vminps_ymm_ymm_ymmm256 => EVEX_Vminps_zmm_k1z_zmm_zmmm512b32_sae,
    VEX_Vmaxps_ymm_ymm_ymmm256 => EVEX_Vmaxps_zmm_k1z_zmm_zmmm512b32_sae,
    VEX_Vsqrtps_ymm_ymmm256 => EVEX_Vsqrtps_zmm_k1z_zmmm512b32_er,
    VEX_Vroundps_ymm_ymmm256_imm8 => EVEX_Vrndscaleps_zmm_k1z_zmmm512b32_imm8_sae,
    VEX_Vcmpps_ymm_ymm_ymmm256_imm8 => EVEX_Vcmpps_kr_k1_zmm_zmmm512b32_imm8_sae,
    VEX_Vaddpd_ymm_ymm_ymmm256 => EVEX_Vaddpd_zmm_k1z_zmm_zmmm512b64_er,
    VEX_Vsubpd_ymm_ymm_ymmm256 => EVEX_Vsubpd_zmm_k1z_zmm_zmmm512b64_er,
    VEX_Vmulpd_ymm_ymm_ymmm256 => EVEX_Vmulpd_zmm_k1z_zmm_zmmm512b64_er,
    VEX_Vdivpd_ymm_ymm_ymmm256 => EVEX_Vdivpd_zmm_k1z_zmm_zmmm512b64_er,
    VEX_Vfmadd132pd_ymm_ymm_ymmm256 => EVEX_Vfmadd132pd_zmm_k1z_zmm_zmmm512b64_er,
    VEX_Vfmadd213pd_ymm_ymm_ymmm256 => EVEX_Vfmadd213pd_zmm_k1z_zmm_zmmm512b64_er,
    VEX_Vfmadd231pd_ymm_ymm_ymmm256 => EVEX_Vfmadd231pd_zmm_k1z_zmm_zmmm512b64_er,
    VEX_Vminpd_ymm_ymm_ymmm256 => EVEX_Vminpd_zmm_k1z_zmm_zmmm512b64_sae,
    VEX_Vmaxpd_ymm_ymm_ymmm256 => EVEX_Vmaxpd_zmm_k1z_zmm_zmmm512b64_sae,
    VEX_Vsqrtpd_ymm_ymmm256 => EVEX_Vsqrtpd_zmm_k1z_zmmm512b64_er,
    VEX_Vroundpd_ymm_ymmm256_imm8 => EVEX_Vrndscalepd_zmm_k1z_zmmm512b64_imm8_sae,
    VEX_Vcmppd_ymm_ymm_ymmm256_imm8 => EVEX_Vcmppd_kr_k1_zmm_zmmm512b64_imm8_sae,
    VEX_Vcvtph2ps_ymm_xmmm128 => EVEX_Vcvtph2ps_zmm_k1z_ymmm256_sae,
    VEX_Vcvtps2ph_xmmm128_ymm_imm8 => EVEX_Vcvtps2ph_ymmm256_k1z_zmm_imm8_sae,
    VEX_Vcvtps2pd_ymm_xmmm128 => EVEX_Vcvtps2pd_zmm_k1z_ymmm256b32_sae,
    VEX_Vcvtpd2ps_xmm_ymmm256 => EVEX_Vcvtpd2ps_ymm_k1z_zmmm512b64_er,
    VEX_Vcvtdq2ps_ymm_ymmm256 => EVEX_Vcvtdq2ps_zmm_k1z_zmmm512b32_er,
    VEX_Vcvtdq2pd_ymm_xmmm128 => EVEX_Vcvtdq2pd_zmm_k1z_ymmm256b32_er,
    VEX_Vcvttps2dq_ymm_ymmm256 => EVEX_Vcvttps2dq_zmm_k1z_zmmm512b32_sae,
    VEX_Vcvttpd2dq_xmm_ymmm256 => EVEX_Vcvttpd2dq_ymm_k1z_zmmm512b64_sae,
}
