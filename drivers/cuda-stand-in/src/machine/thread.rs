//! One thread: its registers, its calls, and the loop that executes instructions.

use super::limits;
use super::memory::{MemoryAccessKind, StateSpaces, Window};
use crate::error::{Code, Result, require};
use crate::ptx::warp::{WarpInstruction, WarpOperation};
use crate::ptx::{
    CallSlot, DecodedAddress, DecodedFunction, DecodedModule, DecodedOp, Space, ThreadIds,
};

/// The number of backward branches after which another thread gets a turn, since this thread may be
/// spinning on a lock that the other holds.
const TURN: u32 = 4096;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ThreadStatus {
    Ready,
    /// The thread waits at a barrier. If that is aligned, all threads of the block must be at the
    /// same one.
    Waiting {
        aligned: bool,
    },
    /// The thread waits at a warp instruction for the other lanes of its member mask.
    WaitingForLanes,
    Exited,
}

/// What lanes must agree on to meet at a warp instruction.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct WarpRequest {
    pub operation: WarpOperation,
    pub members: u32,
}

impl std::fmt::Display for WarpRequest {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:?} with the mask {:#010x}", self.operation, self.members)
    }
}

#[derive(Clone, Copy)]
struct ThreadFrame<'a> {
    function: &'a DecodedFunction,
    /// The next instruction.
    next: usize,
    first_register: usize,
    first_local: u64,
}

pub struct Thread<'a> {
    pub state: ThreadStatus,
    module: &'a DecodedModule,
    ids: ThreadIds,
    frames: Vec<ThreadFrame<'a>>,
    registers: Vec<u64>,
    local: Window,
}

/// Why execution left the innermost frame.
enum FrameExit {
    Call,
    Return,
    Pause(ThreadStatus),
}

fn read(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte))
}

fn write(bytes: &mut [u8], value: u64) {
    for (to, byte) in bytes.iter_mut().zip(value.to_le_bytes()) {
        *to = byte;
    }
}

impl<'a> Thread<'a> {
    pub fn new(module: &'a DecodedModule, ids: ThreadIds) -> Self {
        let frames = Vec::new();
        let registers = Vec::new();
        Self {
            state: ThreadStatus::Exited,
            module,
            ids,
            frames,
            registers,
            local: Window::default(),
        }
    }

    pub fn start(&mut self, entry: usize, block: [u32; 3]) -> Result<()> {
        self.state = ThreadStatus::Ready;
        self.ids.block = block;
        self.frames.clear();
        self.registers.clear();
        self.local.truncate(0);
        self.enter(&self.module.functions[entry]).map(drop)
    }

    pub fn is_at_same_place(&self, other: &Self) -> bool {
        let place = |frame: &ThreadFrame<'a>| (std::ptr::from_ref(frame.function), frame.next);
        self.frames.iter().map(place).eq(other.frames.iter().map(place))
    }

    pub fn place(&self) -> String {
        let ThreadIds { thread, block, .. } = self.ids;
        let place = match self.frames.iter().rfind(|frame| frame.next > 0) {
            Some(frame) => format!(
                "line {} in `{}`",
                frame.function.code[frame.next - 1].line,
                frame.function.name
            ),
            None => "its end".to_owned(),
        };
        format!("thread {thread:?} of block {block:?} at {place}")
    }

    /// Returns the warp instruction at which the thread waits, and the first register of its frame.
    fn warp_instruction(&self) -> (&'a WarpInstruction, usize) {
        let frame = self.frames.last().expect("the thread waits in a function");
        let DecodedOp::Warp(instruction) = &frame.function.code[frame.next - 1].op else {
            unreachable!("the thread waits at a warp instruction");
        };
        (instruction, frame.first_register)
    }

    pub fn warp_request(&self) -> WarpRequest {
        let (instruction, first) = self.warp_instruction();
        let members = self.registers[first + instruction.members as usize] as u32;
        WarpRequest { operation: instruction.operation, members }
    }

    pub fn warp_sources(&self) -> [u64; 3] {
        let (instruction, first) = self.warp_instruction();
        instruction.sources.map(|register| self.registers[first + register as usize])
    }

    pub fn finish_warp_instruction(&mut self, value: u32, predicate: bool) {
        let (instruction, first) = self.warp_instruction();
        self.registers[first + instruction.value as usize] = value.into();
        self.registers[first + instruction.predicate as usize] = predicate.into();
        self.state = ThreadStatus::Ready;
    }

    /// Runs up to a barrier, a warp instruction, the thread's end, or the end of its turn.
    pub fn run(&mut self, spaces: &mut StateSpaces<'_>) -> Result<()> {
        self.run_frames(spaces)
            .map_err(|error| error.code.because(format!("{}: {}", self.place(), error.reason)))
    }

    fn run_frames(&mut self, spaces: &mut StateSpaces<'_>) -> Result<()> {
        let mut turn = TURN;
        while let Some(frame) = self.frames.last_mut() {
            match execute(
                frame,
                &mut self.registers[frame.first_register..],
                &mut self.local,
                spaces,
                &mut turn,
            )? {
                FrameExit::Call => self.call()?,
                FrameExit::Return => self.leave(),
                FrameExit::Pause(state) => {
                    self.state = state;
                    return Ok(());
                }
            }
        }
        self.state = ThreadStatus::Exited;
        Ok(())
    }

    fn enter(&mut self, function: &'a DecodedFunction) -> Result<ThreadFrame<'a>> {
        require!(
            self.frames.len() < limits::CALL_DEPTH,
            IllegalAddress,
            "the call stack overflows"
        );
        let above = |caller: &ThreadFrame<'_>| {
            (caller.first_local + caller.function.frame_bytes).next_multiple_of(1 << 12)
        };
        let first_local = self.frames.last().map_or(0, above);
        let frame =
            ThreadFrame { function, next: 0, first_register: self.registers.len(), first_local };
        self.frames.push(frame);
        self.registers.extend_from_slice(&function.registers);
        let registers = &mut self.registers[frame.first_register..];
        for &(register, special) in &function.special_registers {
            registers[register as usize] = special.read(&self.ids).into();
        }
        for &(register, mut span) in &function.locals {
            span.address += first_local;
            registers[register as usize] = span.address;
            self.local.add(span);
        }
        require!(
            self.local.total_bytes() <= limits::LOCAL_BYTES,
            IllegalAddress,
            "local memory overflows"
        );
        Ok(frame)
    }

    /// Returns the innermost frame, with the callee, arguments and results of its current call.
    fn call_site(
        &self,
    ) -> Option<(ThreadFrame<'a>, &'a DecodedFunction, &'a [CallSlot], &'a [CallSlot])> {
        let frame = *self.frames.last()?;
        let DecodedOp::Call { callee, arguments, results } =
            &frame.function.code[frame.next - 1].op
        else {
            return None;
        };
        Some((frame, &self.module.functions[*callee], arguments, results))
    }

    fn call(&mut self) -> Result<()> {
        let (caller, function, arguments, _) =
            self.call_site().expect("execution stopped at a call");
        let callee = self.enter(function)?;
        self.pass(caller, arguments, callee, &function.parameters);
        Ok(())
    }

    fn leave(&mut self) {
        let callee = self.frames.pop().expect("a frame returned");
        if let Some((caller, function, _, results)) = self.call_site() {
            self.pass(callee, &function.results, caller, results);
        }
        self.registers.truncate(callee.first_register);
        self.local.truncate(callee.first_local);
    }

    fn pass(
        &mut self,
        from: ThreadFrame<'_>,
        values: &[CallSlot],
        to: ThreadFrame<'_>,
        places: &[CallSlot],
    ) {
        const DECLARED: &str = "parameters lie in their frames";
        for (value, place) in values.iter().zip(places) {
            let source = self.registers[from.first_register + value.register as usize];
            let target = &mut self.registers[to.first_register + place.register as usize];
            let data = match value.in_memory {
                true => self.local.bytes(source, value.bytes).expect(DECLARED).to_vec(),
                false => source.to_le_bytes()[..value.bytes as usize].to_vec(),
            };
            match place.in_memory {
                true => {
                    self.local.bytes(*target, place.bytes).expect(DECLARED).copy_from_slice(&data)
                }
                false => *target = read(&data),
            }
        }
    }
}

fn execute(
    frame: &mut ThreadFrame<'_>,
    registers: &mut [u64],
    local: &mut Window,
    spaces: &mut StateSpaces<'_>,
    turn: &mut u32,
) -> Result<FrameExit> {
    let locate = |registers: &[u64], at: &DecodedAddress| {
        registers[at.base as usize].wrapping_add(at.offset) & at.mask
    };
    let function = frame.function;
    while let Some(instruction) = function.code.get(frame.next) {
        frame.next += 1;
        if instruction
            .guard
            .is_some_and(|(register, wanted)| (registers[register as usize] != 0) != wanted)
        {
            continue;
        }
        match &instruction.op {
            DecodedOp::Compute { to, from, mask, function } => {
                registers[to.register as usize] =
                    to.widen(function(from.map(|it| registers[it as usize])) & mask);
            }
            DecodedOp::Load { address, size, to } => {
                let at = locate(registers, address);
                let length = size * to.len();
                let bytes = spaces.access(
                    local,
                    MemoryAccessKind::Load,
                    address.space,
                    at,
                    length as u64,
                )?;
                for (index, to) in to.iter().enumerate() {
                    registers[to.register as usize] =
                        to.widen(read(&bytes[index * size..][..*size]));
                }
            }
            DecodedOp::Store { address, size, from } => {
                let at = locate(registers, address);
                let length = size * from.len();
                let bytes = spaces.access(
                    local,
                    MemoryAccessKind::Store,
                    address.space,
                    at,
                    length as u64,
                )?;
                for (index, &from) in from.iter().enumerate() {
                    write(&mut bytes[index * size..][..*size], registers[from as usize]);
                }
            }
            DecodedOp::Atomic { address, size, to, from, function } => {
                let at = locate(registers, address);
                let bytes = spaces.access(
                    local,
                    MemoryAccessKind::Atomic,
                    address.space,
                    at,
                    *size as u64,
                )?;
                let old = read(bytes);
                let [first, second] = from.map(|it| registers[it as usize]);
                let is_global = address.space.locate(at).0 == Space::Global;
                write(bytes, function([old, first, second, is_global.into()]));
                registers[*to as usize] = old;
            }
            DecodedOp::Branch { index, labels } => {
                let label = labels.get(registers[*index as usize] as usize);
                let label = label.ok_or_else(|| {
                    Code::IllegalInstruction.because("the index is beyond the targets")
                })?;
                let target = function.labels[*label];
                *turn -= u32::from(target < frame.next);
                frame.next = target;
                if *turn == 0 {
                    return Ok(FrameExit::Pause(ThreadStatus::Ready));
                }
            }
            DecodedOp::Barrier { aligned } => {
                return Ok(FrameExit::Pause(ThreadStatus::Waiting { aligned: *aligned }));
            }
            DecodedOp::Warp(_) => return Ok(FrameExit::Pause(ThreadStatus::WaitingForLanes)),
            DecodedOp::Call { .. } => return Ok(FrameExit::Call),
            DecodedOp::Return => return Ok(FrameExit::Return),
            DecodedOp::Exit => return Ok(FrameExit::Pause(ThreadStatus::Exited)),
            DecodedOp::Trap => return Err(Code::LaunchFailed.because("trap")),
        }
    }
    Ok(FrameExit::Return)
}
