//! Sets and saves the `__device__` and `__constant__` variables of a program in CUDA C.

use petrary::{Buffer, NumberType, Program, Queue, VariableInfo};

use crate::arguments::{self, ValueType};
use crate::npy::NpyHeader;
use crate::output::CommandError;

/// Writes the text of a `--variable` to the start of that variable.
pub fn set(queue: &Queue, program: &Program, name: &str, text: &str) -> Result<(), CommandError> {
    let whole = program.variable::<u8>(name)?;
    let variable = find(program, name).expect("the program gave its bytes");
    let refuse = |reason: String| CommandError::new(format!("cannot set `{name}`: {reason}"));
    let ty = ValueType::of_variable(&variable);
    let bytes = if arguments::is_file(text) {
        arguments::read(ty, text).map_err(refuse)?.0.bytes
    } else {
        arguments::number_list(variable.number, text).map_err(refuse)?.1
    };
    if bytes.len() > whole.len() || !bytes.len().is_multiple_of(variable.bytes) {
        return Err(refuse(format!(
            "it holds {} values of {} bytes, and got {} bytes",
            variable.len,
            variable.bytes,
            bytes.len()
        )));
    }
    Ok(queue.write(&mut whole.slice(..bytes.len())?, &bytes)?)
}

/// Returns a variable with the type and shape that it is saved in, or `None` if there is none of
/// this name.
pub fn to_save(
    program: &Program,
    name: &str,
) -> Result<Option<(Buffer<u8>, NpyHeader)>, CommandError> {
    let Some(variable) = find(program, name) else { return Ok(None) };
    let columns = if variable.number.is_some() { variable.lanes } else { variable.bytes };
    let shape = if columns == 1 { vec![variable.len] } else { vec![variable.len, columns] };
    let header = NpyHeader::of_numbers(variable.number.unwrap_or(NumberType::U8), shape);
    Ok(Some((program.variable(name)?, header)))
}

fn find(program: &Program, name: &str) -> Option<VariableInfo> {
    program.variables().into_iter().find(|variable| variable.name == name)
}
