//! Names that carry types, lane counts and modes, such as `convert_int4_sat_rte` and
//! `vstore_half8_rtz`.

use super::CScalar;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rounding {
    ToEven,
    ToZero,
    Up,
    Down,
}

/// The parts of a function's name that choose a type, a lane count and modes.
#[derive(Clone, Copy)]
pub struct Suffix {
    pub ty: CScalar,
    pub lanes: u8,
    pub saturates: bool,
    pub rounding: Option<Rounding>,
}

const PLAIN: Suffix = Suffix { ty: CScalar::Int, lanes: 1, saturates: false, rounding: None };

/// Splits a function's name into the name of its row, in which `*` stands for the suffix, and the
/// decoded suffix.
pub fn split(name: &str) -> (&str, Suffix) {
    split_suffixed(name).unwrap_or((name, PLAIN))
}

fn split_suffixed(name: &str) -> Option<(&'static str, Suffix)> {
    let modes = [
        ("_rte", Rounding::ToEven),
        ("_rtz", Rounding::ToZero),
        ("_rtp", Rounding::Up),
        ("_rtn", Rounding::Down),
    ];
    let rounded =
        modes.into_iter().find_map(|(text, mode)| Some((name.strip_suffix(text)?, Some(mode))));
    let (stem, rounding) = rounded.unwrap_or((name, None));
    if let Some(rest) = stem.strip_prefix("convert_") {
        let saturated = rest.strip_suffix("_sat");
        let (ty, lanes) = parse_numeric_type(saturated.unwrap_or(rest))?;
        let suffix = Suffix { ty, lanes, saturates: saturated.is_some(), rounding };
        if suffix.saturates && ty.is_float() {
            return None;
        }
        return Some(("convert_*", suffix));
    }
    if let Some(rest) = name.strip_prefix("as_") {
        let (ty, lanes) = parse_numeric_type(rest)?;
        return Some(("as_*", Suffix { ty, lanes, ..PLAIN }));
    }
    let rows =
        ["vload_half*", "vloada_half*", "vstore_half*", "vstorea_half*", "vload*", "vstore*"];
    rows.into_iter().find_map(|row| {
        let rounds = row.starts_with("vstore") && row.ends_with("half*");
        let count = if rounds { stem } else { name }.strip_prefix(&row[..row.len() - 1])?;
        Some((row, Suffix { lanes: lane_count(count)?, rounding, ..PLAIN }))
    })
}

/// Parses the name of a scalar or vector type other than `bool`, such as `uint4`, into its element
/// type and lane count.
pub fn parse_numeric_type(name: &str) -> Option<(CScalar, u8)> {
    match name {
        "size_t" | "uintptr_t" => Some((CScalar::Ulong, 1)),
        "ptrdiff_t" | "intptr_t" => Some((CScalar::Long, 1)),
        _ => CScalar::ALL[1..]
            .iter()
            .find_map(|&ty| Some((ty, lane_count(name.strip_prefix(ty.name())?)?))),
    }
}

fn lane_count(text: &str) -> Option<u8> {
    match text {
        "" => Some(1),
        "2" | "3" | "4" | "8" | "16" => text.parse().ok(),
        _ => None,
    }
}
