//! The kernel, its helpers, blocks, and calls.

use super::control::Jump;
use super::{Function, Generator, INT, OWN, Place, Shape, Space, UINT};

/// The arguments that a kernel passes on to its helpers.
const CONTEXT: &str = "own, shared, counters, in, n";

#[derive(Clone)]
pub struct Callee {
    name: String,
    /// Each parameter's shape. One with an address space is a pointer to that shape.
    params: Vec<(Shape, Option<Space>)>,
    result: Shape,
    allows_barrier: bool,
    is_block: bool,
}

impl Generator {
    fn context_params(&self) -> String {
        format!(
            "global {0} *own, local {0} *shared, global uint *counters, global const uint *in, \
             uint n",
            self.favourite
        )
    }

    fn enter(
        &mut self,
        digest: &'static str,
        result: Option<Shape>,
        is_converged: bool,
        budget: u32,
    ) -> Function {
        let jumps = vec![Jump { keyword: "return".into(), is_uniform: is_converged, fuel: None }];
        let function =
            Function { digest, result, budget, is_converged, jumps, ..Function::default() };
        self.depth += 1;
        self.variables.push(Place::new(digest, Shape::Number(UINT)).read_only());
        std::mem::replace(&mut self.function, function)
    }

    fn see_context(&mut self) {
        let known = |text: &str, ty| Place::new(text, Shape::Number(ty)).read_only();
        let uniform = ["n", "((uint)get_group_id(0))"]
            .map(|text| Place { is_uniform: true, ..known(text, UINT) });
        self.variables
            .extend(uniform.into_iter().chain([known("LOCAL_ID", INT), known("ID", INT)]));
        self.variables
            .extend(self.own_memory().into_iter().take(1 + usize::from(self.has_local_memory)));
    }

    fn statements(&mut self, close: &str) {
        let scope = self.variables.len();
        let callees = self.callees.len();
        while self.function.budget > 0 {
            self.statement();
        }
        self.callees.truncate(callees);
        let kept = self.variables.clone();
        self.leave_scope(scope);
        self.variables = kept;
        let result = self.result();
        self.line(format!("return {result};"));
        self.depth -= 1;
        self.line(close);
    }

    pub fn result(&mut self) -> String {
        match self.function.result {
            Some(shape) => self.value(shape).expect("numbers and records can always be made"),
            None => self.function.digest.into(),
        }
    }

    /// Writes the kernel. With `home`, each work-item has a record of its own in that address
    /// space.
    pub fn kernel(&mut self, home: Option<Space>) {
        let record = home
            .map_or(String::new(), |space| format!(", {space}{} *record", self.records[0].name));
        self.line(format!("uint kernel{}({}{record}) {{", self.seed, self.context_params()));
        let is_converged = self.one_in(3);
        let budget = self.rng.u32(2..=self.setting.statements);
        self.enter("digest", None, is_converged, budget);
        let [global, local] = self.strides.map(|stride| if stride == 1 { OWN } else { 1 });
        self.line(format!("own += ID * {global}, shared += LOCAL_ID * {local};"));
        self.line(format!("uint digest = in[ID + {}];", self.seed % 256));
        let favourite = self.favourite;
        let stride = self.strides[1];
        let value = format!("({favourite})(({})(digest >> i * 5))", favourite.of_width(1));
        if self.has_local_memory {
            self.line(format!("for (int i = 0; i < {OWN}; i++) shared[i * {stride}] = {value};"));
        }
        self.see_context();
        if let Some(space) = home {
            let value = self.value(Shape::Record(0)).expect("records can always be made");
            self.line(format!("*record = {value};"));
            self.variables.push(Place::new("(*record)", Shape::Record(0)).behind_pointer(space));
        }
        let scope = self.variables.len();
        while self.variables.len() < scope + 1 + self.setting.statements as usize / 8 {
            self.declaration();
        }
        while self.function.budget > 0 {
            self.statement();
        }
        self.leave_scope(scope - usize::from(self.has_local_memory) - usize::from(home.is_some()));
        self.line("return digest;");
        self.text += "}\n";
    }

    fn passed_shape(&mut self) -> Shape {
        let record = self.rng.choice(0..self.records.len());
        let is_record = record.is_some() && self.one_in(3);
        match record {
            Some(record) if is_record => Shape::Record(record),
            _ => Shape::Number(self.number_type()),
        }
    }

    /// Puts the parameters in scope, and returns the callee with their declarations.
    fn signature(&mut self, stem: &str, allows_barrier: bool) -> (Callee, String) {
        let name = self.name(stem);
        let result = self.passed_shape();
        let mut params = Vec::new();
        let mut text = String::new();
        for _ in 0..self.rng.u32(..4) {
            let param = self.name("p");
            let space = self.some_space();
            let shape = if self.one_in(3) { Shape::Pointer(space) } else { self.passed_shape() };
            let space = (matches!(shape, Shape::Record(_)) && self.rng.bool())
                .then_some(if self.setting.is_version_2 { Space::Generic } else { Space::Private });
            let (declarator, place) = match space {
                Some(space) => (
                    format!("*{param}"),
                    Place::new(format!("(*{param})"), shape).behind_pointer(space),
                ),
                None => (param.clone(), Place::new(param, shape)),
            };
            text += &format!(", {}", self.declarator(shape, &declarator));
            self.variables.push(place);
            params.push((shape, space));
        }
        (Callee { name, params, result, allows_barrier, is_block: stem == "block" }, text)
    }

    pub fn helper(&mut self) {
        let scope = self.variables.len();
        let allows_barrier = self.one_in(6);
        let budget = self.rng.u32(1..=self.setting.statements / 2);
        self.see_context();
        let (callee, params) = self.signature("helper", allows_barrier);
        let attribute = self.pick(&["", "static inline ", "__attribute__((noinline)) "]);
        let head = self.declarator(callee.result, &callee.name);
        self.line(format!("{attribute}{head}({}, uint *digest{params}) {{", self.context_params()));
        self.enter("(*digest)", Some(callee.result), allows_barrier, budget);
        self.statements("}");
        self.variables.truncate(scope);
        self.callees.push(callee);
    }

    /// Writes a block, which captures read-only copies of variables, but neither arrays nor blocks.
    pub fn block(&mut self) {
        let outer = self.variables.clone();
        let digest = self.function.digest;
        let callees = self.callees.clone();
        self.callees.retain(|callee| !callee.is_block);
        self.variables.retain(|place| {
            let is_array =
                matches!(place.shape, Shape::Array(..) | Shape::Records(..) | Shape::Pointers(_));
            place.text != digest && (place.is_behind_pointer || !is_array)
        });
        for place in self.variables.iter_mut().filter(|place| !place.is_behind_pointer) {
            *place = place.clone().read_only();
        }
        let (callee, params) = self.signature("block", false);
        let result = self.declarator(callee.result, "");
        let budget = self.rng.u32(1..4);
        self.line(format!(
            "{result}(^{})(uint *digest{params}) = ^{result}(uint *digest{params}) {{",
            callee.name
        ));
        let function = self.enter("(*digest)", Some(callee.result), false, budget);
        self.statements("};");
        self.function = function;
        self.variables = outer;
        self.callees = callees;
        self.callees.push(callee.clone());
        self.assignment();
        self.call_to(&callee);
    }

    pub fn call(&mut self) -> Option<()> {
        let is_fit = |callee: &&Callee| self.function.is_converged || !callee.allows_barrier;
        let callee =
            self.rng.choice(self.callees.iter().filter(is_fit).collect::<Vec<_>>())?.clone();
        self.call_to(&callee)
    }

    fn call_to(&mut self, callee: &Callee) -> Option<()> {
        let context = if callee.is_block { String::new() } else { format!("{CONTEXT}, ") };
        let mut arguments = format!("{context}&{}", self.function.digest);
        for &(shape, space) in &callee.params {
            let argument = match space {
                Some(space) => self.pointer(space, shape, self.variables.len()),
                None => self.value(shape),
            };
            arguments += &format!(", {}", argument?);
        }
        let name = self.name("r");
        self.line(format!(
            "{{ {} = {}({arguments});",
            self.declarator(callee.result, &name),
            callee.name
        ));
        self.observe(Place::new(name, callee.result));
        self.line("}");
        Some(())
    }
}
