//! Generates random IR kernels that terminate, have no races, and give the same result on every
//! device.

mod arithmetic;
mod control;
mod memory;
mod sub_groups;

use control::Target;
use fastrand::Rng;
use petrary_jit::ir::{
    Binary, Builder, Element, EntryPoint, FuncId, Function, Inlining, KernelParam, KernelParamKind,
    Module, Number, Op, Pos, RangeQuery, Signature, Space, Type, Value, VarId, Variable,
};
pub use sub_groups::SubGroupUse;

pub const KERNEL: &str = "random";

const INTS: [Type; 6] = [Type::I8, Type::I16, Type::I32, Type::I32, Type::I32, Type::I64];

/// The optional device features that a kernel may use.
#[derive(Clone, Copy)]
pub struct Features {
    pub f64: bool,
    pub atomics64: bool,
    /// Whether `fma`, division and square roots are rounded correctly.
    pub exact_floats: bool,
    pub sub_groups: Option<SubGroupUse>,
}

/// A kernel with its launch. Its parameters are the three buffers and then the number.
pub struct Case {
    pub seed: u64,
    pub module: Module,
    pub global: [u64; 3],
    pub local: [u64; 3],
    pub buffers: [Vec<u8>; 3],
    pub number: u32,
    /// The size of sub-groups, unless the kernel requires another.
    pub default_sub_group_size: u32,
}

/// A value that is in scope.
#[derive(Clone, Copy)]
struct Known {
    value: Value,
    /// Whether the value is the same for a whole group.
    is_uniform: bool,
}

/// The values that every function is passed.
#[derive(Clone, Copy)]
struct Context {
    /// The work-item's linear global id.
    item: Value,
    /// The work-item's i64 into which every computed value is mixed.
    digest: Value,
    private: Value,
    input: Value,
    /// Rows with a place for each work-item.
    rows: Value,
    counters: Value,
}

struct Generator<'a> {
    rng: &'a mut Rng,
    module: &'a Module,
    features: Features,
    items: u64,
    out: Builder,
    context: Context,
    known: Vec<Known>,
    targets: Vec<Target>,
    /// The local memory, in a kernel with barriers.
    group: Option<memory::Group>,
    /// How many more statements may be written.
    budget: u32,
}

pub fn generate(seed: u64, mut features: Features) -> Case {
    let rng = &mut Rng::with_seed(seed);
    features.sub_groups = features.sub_groups.map(|sub_groups| sub_groups.with_some_size(rng));
    let width = if rng.bool() { 4 << rng.u32(..4) } else { rng.u64(1..=21) };
    let local = [width, rng.u64(1..=2), 1 + u64::from(rng.u32(..8) == 0)];
    let global =
        [local[0] * rng.u64(1..=2), local[1] * (1 + u64::from(rng.u32(..4) == 0)), local[2]];
    let items = global.iter().product();

    let mut module = Module::default();
    let mut variable = |name: &str, space, size, bytes| {
        let name = name.to_owned();
        let pointers = Vec::new();
        let pos = Pos::default();
        module.add_variable(Variable {
            name,
            space,
            size: Some(size),
            align: 8,
            bytes,
            pointers,
            pos,
        })
    };
    variable("table", Space::Constant, memory::TABLE_BYTES, noise(rng, memory::TABLE_BYTES));
    variable("shared", Space::Local, 8 * local.iter().product::<u64>(), Vec::new());
    if features.sub_groups.is_some() {
        variable("lane_words", Space::Local, 4 * local.iter().product::<u64>(), Vec::new());
    }
    for _ in 0..rng.u32(..3) {
        let function = callee(rng, &module, features, items);
        module.add_function(function);
    }
    let function = kernel(rng, &module, features, global, local);
    let function = module.add_function(function);

    let param =
        |name: &str, kind| KernelParam { name: name.to_owned(), type_name: name.to_owned(), kind };
    let buffer = KernelParamKind::Buffer(Space::Global, Element::Numbers(Number::U8, 1));
    let mut params = ["input", "rows", "counters"].map(|name| param(name, buffer)).to_vec();
    params.push(param("number", KernelParamKind::Value(Element::Numbers(Number::U32, 1))));
    let required_group_size = (rng.u32(..3) == 0).then(|| local.map(|size| size as u32));
    module.kernels.push(EntryPoint {
        signature: Signature {
            name: KERNEL.to_owned(),
            params,
            required_group_size,
            required_sub_group_size: features.sub_groups.and_then(|it| it.required_size),
            ..Signature::default()
        },
        function,
    });
    let sizes = [memory::input_bytes(items), memory::rows_bytes(items), memory::COUNTER_BYTES];
    Case {
        seed,
        module,
        global,
        local,
        buffers: sizes.map(|bytes| noise(rng, bytes)),
        number: rng.u32(..40),
        default_sub_group_size: features.sub_groups.map_or(1, |it| it.default_size),
    }
}

const TABLE: VarId = VarId(0);
const SHARED: VarId = VarId(1);

fn noise(rng: &mut Rng, bytes: u64) -> Vec<u8> {
    (0..bytes).map(|_| rng.u8(..)).collect()
}

fn some_type(rng: &mut Rng, features: Features) -> Type {
    match rng.u32(..12) {
        0 => Type::Bool,
        1 if features.f64 => Type::F64,
        1..4 => Type::F32,
        4 => Type::F16,
        5 => Type::BF16,
        _ => INTS[rng.usize(..INTS.len())],
    }
}

fn callee(rng: &mut Rng, module: &Module, features: Features, items: u64) -> Function {
    let [private, global] = [Space::Private, Space::Global].map(Type::Ptr);
    let mut params = vec![Type::I32, Type::Ptr(Space::Generic), private, global, global, global];
    let given = params.len();
    params.extend((0..rng.u32(..6)).map(|_| some_type(rng, features)));
    let results: Vec<Type> = (0..rng.u32(..4)).map(|_| some_type(rng, features)).collect();
    let mut out = Builder::new("callee", &params, &results);
    out.function.inlining = if rng.bool() { Inlining::Never } else { Inlining::Auto };
    let [item, digest, private, input, rows, counters] =
        std::array::from_fn(|index| out.param(index));
    let context = Context { item, digest, private, input, rows, counters };
    let known = (given..params.len())
        .chain([0])
        .map(|index| Known { value: out.param(index), is_uniform: false })
        .collect();
    let budget = rng.u32(2..12);
    Generator {
        rng,
        module,
        features,
        items,
        out,
        context,
        known,
        targets: Vec::new(),
        group: None,
        budget,
    }
    .body()
}

fn kernel(
    rng: &mut Rng,
    module: &Module,
    features: Features,
    global: [u64; 3],
    local: [u64; 3],
) -> Function {
    let pointer = Type::Ptr(Space::Global);
    let mut out = Builder::new(KERNEL, &[pointer, pointer, pointer, Type::I32], &[]);
    let [input, rows, counters, number] = std::array::from_fn(|index| out.param(index));
    let item = linear(&mut out, RangeQuery::GlobalId, global);
    let local_item = linear(&mut out, RangeQuery::LocalId, local);
    let private = out.slot(memory::PRIVATE_BYTES, 8);
    out.effect(Op::Zero { size: memory::PRIVATE_BYTES, align: 8 }, &[private]);
    let digest = memory::element(&mut out, rows, item, 8, false);
    let context = Context { item, digest, private, input, rows, counters };

    let mut known = vec![Known { value: number, is_uniform: true }];
    known.extend([item, local_item].map(|value| Known { value, is_uniform: false }));
    for &range in RangeQuery::ALL
        .iter()
        .filter(|&&range| range != RangeQuery::Dimensions && rng.bool())
        .collect::<Vec<_>>()
    {
        let value = out.value(Op::Range(range, rng.u8(..3) / 2 * rng.u8(1..3)), &[], Type::I64);
        known.push(Known {
            value,
            is_uniform: !matches!(range, RangeQuery::GlobalId | RangeQuery::LocalId),
        });
    }
    let has_barriers = rng.bool() || features.sub_groups.is_some_and(SubGroupUse::needs_barriers);
    let group =
        has_barriers.then(|| memory::Group::new(&mut out, local_item, local.iter().product()));
    let items = global.iter().product();
    let budget = rng.u32(5..50);
    Generator {
        rng,
        module,
        features,
        items,
        out,
        context,
        known,
        targets: Vec::new(),
        group,
        budget,
    }
    .body()
}

/// Returns a three-dimensional id as one linear i32.
fn linear(out: &mut Builder, id: RangeQuery, sizes: [u64; 3]) -> Value {
    let mut sum = out.int(Type::I64, 0);
    for dimension in [2, 1, 0] {
        let scaled = out.binary_imm(Binary::Mul, sum, sizes[usize::from(dimension)]);
        let id = out.value(Op::Range(id, dimension), &[], Type::I64);
        sum = out.binary(Binary::Add, scaled, id);
    }
    out.resize(sum, Type::I32, false)
}

impl Generator<'_> {
    fn body(mut self) -> Function {
        while self.budget > 0 && self.out.is_reachable() {
            self.statement();
        }
        let results = self.operands(&self.out.function.results.clone());
        self.out.ret(&results);
        self.out.finish()
    }

    fn statement(&mut self) {
        self.budget = self.budget.saturating_sub(1);
        if self.maybe_collective() {
            return;
        }
        match self.rng.u32(..20) {
            0..5 if self.out.depth() < 5 => self.construct(),
            5 if !self.module.functions.is_empty() => self.call(),
            6..8 if self.allows_barrier() => self.exchange(),
            8..13 => self.access(),
            _ => {
                let result = self.arithmetic();
                self.keep(result);
            }
        }
    }

    fn call(&mut self) {
        let id = FuncId::new(self.rng.usize(..self.module.functions.len()));
        let callee = &self.module[id];
        let Context { item, digest, private, input, rows, counters } = self.context;
        let mut args = vec![item, self.generic(digest), private, input, rows, counters];
        let types: Vec<Type> =
            callee.params()[args.len()..].iter().map(|&param| callee.ty(param)).collect();
        args.extend(self.operands(&types));
        for value in self.out.call(id, &args, &callee.results) {
            self.keep(Known { value, is_uniform: false });
        }
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn one_in(&mut self, times: u32) -> bool {
        self.rng.u32(..times) == 0
    }

    fn some_type(&mut self) -> Type {
        some_type(self.rng, self.features)
    }

    fn some_types(&mut self, most: u32) -> Vec<Type> {
        (0..self.rng.u32(..=most)).map(|_| self.some_type()).collect()
    }

    /// Puts a value in scope, and usually mixes it into the digest.
    fn keep(&mut self, known: Known) {
        self.known.push(known);
        if self.one_in(3) {
            return;
        }
        let ty = self.out.ty(known.value);
        let bits = if ty.is_float() {
            self.out.reinterpret(known.value, ty.as_int())
        } else {
            known.value
        };
        let bits = self.out.resize(bits, Type::I64, false);
        let before = self.out.load(self.context.digest, Type::I64);
        let scaled = self.out.binary_imm(Binary::Mul, before, 33);
        let after = self.out.binary(Binary::Add, scaled, bits);
        self.out.store(self.context.digest, after);
    }
}
