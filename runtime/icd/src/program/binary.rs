//! The format of a program's binary: a line that names its type, the BLAKE3 hash of the rest, and
//! Petrary's objects.
//!
//! The objects hold source, so a binary suits every device and every later release. The kernel
//! cache makes it quick to build.

use opencl_sys::*;

const KINDS: [(cl_program_binary_type, &[u8]); 3] = [
    (CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT, b"petrary opencl 1 object\n"),
    (CL_PROGRAM_BINARY_TYPE_LIBRARY, b"petrary opencl 1 library\n"),
    (CL_PROGRAM_BINARY_TYPE_EXECUTABLE, b"petrary opencl 1 executable\n"),
];

pub fn encode(kind: cl_program_binary_type, objects: &[u8]) -> Vec<u8> {
    let line = KINDS.iter().find(|known| known.0 == kind);
    line.map_or(Vec::new(), |(_, line)| {
        [line, &blake3::hash(objects).as_bytes()[..], objects].concat()
    })
}

pub fn decode(binary: &[u8]) -> Option<(cl_program_binary_type, &[u8])> {
    let (kind, rest) =
        KINDS.iter().find_map(|(kind, line)| Some((*kind, binary.strip_prefix(*line)?)))?;
    let (hash, objects) = rest.split_first_chunk::<32>()?;
    (blake3::hash(objects) == *hash).then_some((kind, objects))
}
