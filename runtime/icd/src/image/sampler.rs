//! Samplers, and the queries about them.

use std::sync::Arc;

use opencl_sys::*;
use petrary::image::{AddressMode, FilterMode, Sampler};

use super::{code_of, value_of};
use crate::c::{ClId, ClObject, InPointer, InfoValue, OwnedHandle, create, pairs};
use crate::context::ClContext;
use crate::{Result, require};

const ADDRESS_MODES: [(cl_addressing_mode, AddressMode); 5] = [
    (CL_ADDRESS_NONE, AddressMode::None),
    (CL_ADDRESS_CLAMP_TO_EDGE, AddressMode::ClampToEdge),
    (CL_ADDRESS_CLAMP, AddressMode::ClampToBorder),
    (CL_ADDRESS_REPEAT, AddressMode::Repeat),
    (CL_ADDRESS_MIRRORED_REPEAT, AddressMode::MirroredRepeat),
];

const FILTER_MODES: [(cl_filter_mode, FilterMode); 2] =
    [(CL_FILTER_NEAREST, FilterMode::Nearest), (CL_FILTER_LINEAR, FilterMode::Linear)];

pub struct ClSampler {
    handle: OwnedHandle,
    pub context: Arc<ClContext>,
    pub own: Sampler,
    properties: Vec<u64>,
}

impl ClObject for ClSampler {
    const INVALID: cl_int = CL_INVALID_SAMPLER;

    fn handle(&self) -> &OwnedHandle {
        &self.handle
    }
}

fn make(
    context: Arc<ClContext>,
    is_normalised: cl_bool,
    address_mode: cl_addressing_mode,
    filter_mode: cl_filter_mode,
    properties: Vec<u64>,
) -> Result<ClId<ClSampler>> {
    require(is_normalised <= CL_TRUE, CL_INVALID_VALUE)?;
    let own = Sampler {
        is_normalised: is_normalised == CL_TRUE,
        address_mode: value_of(&ADDRESS_MODES, address_mode).ok_or(CL_INVALID_VALUE)?,
        filter_mode: value_of(&FILTER_MODES, filter_mode).ok_or(CL_INVALID_VALUE)?,
    };
    Ok(create(|handle| ClSampler { handle, context, own, properties }).retained())
}

/// `clCreateSampler`
pub fn create_with_modes(
    context: ClId<ClContext>,
    is_normalised: cl_bool,
    address_mode: cl_addressing_mode,
    filter_mode: cl_filter_mode,
) -> Result<ClId<ClSampler>> {
    make(context.get()?, is_normalised, address_mode, filter_mode, Vec::new())
}

pub fn create_with_properties(
    context: ClId<ClContext>,
    properties: InPointer<u64>,
) -> Result<ClId<ClSampler>> {
    let context = context.get()?;
    let properties = properties.properties();
    let mut is_normalised = CL_TRUE;
    let mut address_mode = CL_ADDRESS_CLAMP;
    let mut filter_mode = CL_FILTER_NEAREST;
    for &[name, value] in pairs(&properties).ok_or(CL_INVALID_VALUE)? {
        let setting = match cl_uint::try_from(name) {
            Ok(CL_SAMPLER_NORMALIZED_COORDS) => &mut is_normalised,
            Ok(CL_SAMPLER_ADDRESSING_MODE) => &mut address_mode,
            Ok(CL_SAMPLER_FILTER_MODE) => &mut filter_mode,
            _ => return Err(CL_INVALID_VALUE),
        };
        *setting = value.try_into().or(Err(CL_INVALID_VALUE))?;
    }
    make(context, is_normalised, address_mode, filter_mode, properties)
}

pub fn info(sampler: ClId<ClSampler>, name: cl_uint) -> Result<InfoValue> {
    let sampler = sampler.get()?;
    Ok(match name {
        CL_SAMPLER_REFERENCE_COUNT => sampler.references().into(),
        CL_SAMPLER_CONTEXT => sampler.context.id().into(),
        CL_SAMPLER_NORMALIZED_COORDS => sampler.own.is_normalised.into(),
        CL_SAMPLER_ADDRESSING_MODE => code_of(&ADDRESS_MODES, sampler.own.address_mode).into(),
        CL_SAMPLER_FILTER_MODE => code_of(&FILTER_MODES, sampler.own.filter_mode).into(),
        CL_SAMPLER_PROPERTIES => InfoValue::list(&sampler.properties),
        _ => return Err(CL_INVALID_VALUE),
    })
}
