//! Walks an expression, and works out the type and the cost of each part.

use cel::{
    IdedExpr,
    common::ast::{CallExpr, ComprehensionExpr, EntryExpr, Expr, LiteralValue, SelectExpr},
};

use super::{
    cost::{self, Cost},
    functions,
    libraries::Compiler,
    types::{Kind, RESERVED, Type},
};
use crate::{
    admission::{formats, pattern},
    wording,
};

/// Kubernetes' own parser stops at this depth.
const MOST_DEPTH: usize = 250;
#[rustfmt::skip]
const TYPE_NAMES: &[&str] = &[
    "bool", "int", "uint", "double", "string", "bytes", "list", "map", "type", "null_type", "optional_type", "dyn",
];
/// These start the longer names of types, such as `google.protobuf.Duration`.
const TYPE_PACKAGES: &[&str] = &["google", "net", "kubernetes"];
/// In `sets.contains(a, b)` the first word is part of the function's name.
const LIBRARIES: &[&str] = &["sets", "strings", "lists", "optional", "ip", "format"];

type Checked<'a> = Result<Type<'a>, String>;

pub struct Checker<'a> {
    compiler: Compiler,
    /// The variables in scope, with the innermost last.
    variables: Vec<(String, Type<'a>)>,
    depth: usize,
    pub cost: Cost,
    pub reads_old_self: bool,
}

impl<'a> Checker<'a> {
    pub fn new(variables: Vec<(String, Type<'a>)>, compiler: Compiler) -> Self {
        Self {
            compiler,
            variables,
            depth: 0,
            cost: 0,
            reads_old_self: false,
        }
    }

    pub fn check(&mut self, expression: &IdedExpr) -> Checked<'a> {
        if self.depth > MOST_DEPTH {
            return Err("it is nested too deeply".to_owned());
        }
        self.depth += 1;
        let found = match &expression.expr {
            Expr::Literal(value) => Ok(literal(value)),
            // A leading dot only says that the name is not inside a package.
            Expr::Ident(name) => self.variable(name.trim_start_matches('.')),
            Expr::Select(select) => self.select(select),
            Expr::Call(call) => self.call(call),
            Expr::Comprehension(comprehension) => self.comprehension(comprehension),
            Expr::List(list) => {
                let is_strict = matches!(self.compiler, Compiler::Kubernetes(_));
                self.collection(
                    Kind::List,
                    &list.elements,
                    is_strict && list.optional_indices.is_empty(),
                )
            }
            Expr::Map(map) => {
                let mut values = Vec::new();
                for entry in &map.entries {
                    if let EntryExpr::MapEntry(entry) = &entry.expr {
                        self.check(&entry.key)?;
                        values.push(&entry.value);
                    }
                }
                self.collection(Kind::Map, values, false)
            }
            Expr::Struct(_) | Expr::Unspecified => Ok(Kind::Any.into()),
        };
        self.depth -= 1;
        found
    }

    fn spend(&mut self, cost: Cost) {
        self.cost = self.cost.saturating_add(cost);
    }

    /// Checks an expression that sees further variables, and gives its cost without spending it.
    fn apart(
        &mut self,
        expression: &IdedExpr,
        variables: &[(String, Type<'a>)],
    ) -> Result<(Type<'a>, Cost), String> {
        let outer_cost = std::mem::take(&mut self.cost);
        let outer_count = self.variables.len();
        self.variables.extend_from_slice(variables);
        let found = self.check(expression)?;
        self.variables.truncate(outer_count);
        Ok((found, std::mem::replace(&mut self.cost, outer_cost)))
    }

    fn find(&self, name: &str) -> Option<Type<'a>> {
        let (_, found) = self.variables.iter().rfind(|(known, _)| known == name)?;
        Some(found.clone())
    }

    fn variable(&mut self, name: &str) -> Checked<'a> {
        self.reads_old_self |= name == "oldSelf";
        self.spend(1);
        let of_type = || TYPE_NAMES.contains(&name).then(|| Kind::TypeName.into());
        let of_package = || TYPE_PACKAGES.contains(&name).then(|| Kind::Any.into());
        let found = self.find(name).or_else(of_type).or_else(of_package);
        found.ok_or_else(|| {
            let known = self.variables.iter().map(|(known, _)| known);
            // The names that start with `@` are those of a loop's own results.
            let known = wording::list(known.filter(|known| !known.starts_with('@')));
            format!("there is no variable `{name}`, only {known}")
        })
    }

    fn select(&mut self, select: &SelectExpr) -> Checked<'a> {
        let holder = self.check(&select.operand)?;
        let name = &select.field;
        let field = holder.field(name)?;
        if holder.kind == Kind::Object && RESERVED.contains(&&**name) {
            let what = format!("`{name}` in place of `__{name}__`");
            self.compiler.must_have(&what, 32)?;
        }
        // `has(a.b)` only tests for the field.
        if select.test {
            return Ok(Kind::Bool.into());
        }
        self.spend(Cost::from(matches!(holder.kind, Kind::Object | Kind::Map)));
        Ok(field)
    }

    /// If it `must_be_uniform`, Kubernetes refuses items of several types.
    fn collection<'e>(
        &mut self,
        kind: Kind,
        items: impl IntoIterator<Item = &'e IdedExpr>,
        must_be_uniform: bool,
    ) -> Checked<'a> {
        let types: Vec<Type> = items
            .into_iter()
            .map(|item| self.check(item))
            .collect::<Result<_, _>>()?;
        self.spend(10);
        let size = types.len() as u64;
        let Some(first) = types.first().filter(|_| must_be_uniform) else {
            return Ok(Type::sized(kind, size));
        };
        match types.iter().find(|other| !other.fits(first)) {
            Some(other) => Err(format!(
                "a list holds both {} and {}",
                first.kind, other.kind
            )),
            None => Ok(Type::holding(kind, first.clone(), size)),
        }
    }

    fn call(&mut self, call: &CallExpr) -> Checked<'a> {
        let (name, receiver) = self.callee(call);
        match (&*name, receiver, &call.args[..]) {
            ("_?_:_", _, [condition, a, b]) => return self.choice(condition, a, b),
            ("_?._", _, [holder, field]) => {
                self.compiler.must_have("`.?`", 29)?;
                let field = self.check(holder)?.field(text_of(field).unwrap_or(""))?;
                return Ok(functions::optional(field).of_unknown_size());
            }
            (_, Some(holder), arguments) => {
                if let Some(found) = self.later_macro(&call.func_name, holder, arguments)? {
                    return Ok(found);
                }
            }
            _ => {}
        }
        let mut arguments = Vec::new();
        for argument in receiver.into_iter().chain(&call.args) {
            arguments.push(match &argument.expr {
                // The arguments of `format` are the one list that may mix types.
                Expr::List(list) if name == ".format" => {
                    self.collection(Kind::List, &list.elements, false)?
                }
                _ => self.check(argument)?,
            });
        }
        if let Some(cause) = wrong_literal(call) {
            return Err(cause);
        }
        self.spend(cost::of_call(&name, &arguments));
        functions::call(&name, &arguments, self.compiler)
    }

    /// The name of what is called, as the libraries spell it, and its receiver if it is a method.
    fn callee<'e>(&self, call: &'e CallExpr) -> (String, Option<&'e IdedExpr>) {
        let name = &call.func_name;
        let receiver = call.target.as_deref();
        match receiver.map(|receiver| &receiver.expr) {
            None => (name.clone(), None),
            Some(Expr::Ident(library))
                if self.find(library).is_none() && LIBRARIES.contains(&&**library) =>
            {
                (format!("{library}.{name}"), None)
            }
            Some(_) => (format!(".{name}"), receiver),
        }
    }

    fn choice(&mut self, condition: &IdedExpr, a: &IdedExpr, b: &IdedExpr) -> Checked<'a> {
        let condition = self.check(condition)?;
        let (a, cost_of_a) = self.apart(a, &[])?;
        let (b, cost_of_b) = self.apart(b, &[])?;
        self.spend(cost_of_a.max(cost_of_b));
        if !condition.kind.fits(Kind::Bool) || !a.fits(&b) {
            return Err(functions::mismatch("?:", &[condition, a, b]));
        }
        Ok(if a.kind == b.kind {
            a
        } else {
            Kind::Any.into()
        })
    }

    /// The parser has turned `all`, `exists`, `exists_one`, `map` and `filter` into loops.
    fn comprehension(&mut self, parts: &ComprehensionExpr) -> Checked<'a> {
        let range = self.check(&parts.iter_range)?;
        let item = match range.kind {
            Kind::List => range.inner(),
            Kind::Map | Kind::Any => Kind::Any.into(),
            kind => return Err(format!("it loops over {kind}")),
        };
        let gathered = (parts.accu_var.clone(), self.check(&parts.accu_init)?);
        let variables = [gathered, (parts.iter_var.clone(), item)];
        let (_, cost_of_test) = self.apart(&parts.loop_cond, &variables)?;
        let (mut step, cost_of_step) = self.apart(&parts.loop_step, &variables)?;
        self.spend(
            range
                .size
                .saturating_mul(cost_of_test.saturating_add(cost_of_step)),
        );
        if step.kind == Kind::List {
            step.size = range.size;
        }
        Ok(self
            .apart(&parts.result, &[(parts.accu_var.clone(), step)])?
            .0)
    }

    /// The parser leaves the macros of later libraries as calls, whose first arguments name variables.
    fn later_macro(
        &mut self,
        name: &str,
        holder: &IdedExpr,
        arguments: &[IdedExpr],
    ) -> Result<Option<Type<'a>>, String> {
        let (since, variable_count, result) = match name {
            "optMap" | "optFlatMap" => (29, 1, Kind::Optional),
            "all" | "exists" | "existsOne" | "exists_one" if arguments.len() == 3 => {
                (33, 2, Kind::Bool)
            }
            "transformList" => (33, 2, Kind::List),
            "transformMap" | "transformMapEntry" => (33, 2, Kind::Map),
            "sortBy" => (35, 1, Kind::List),
            _ => return Ok(None),
        };
        self.compiler
            .must_have(&format!("this form of `{name}`"), since)?;
        let holder = self.check(holder)?;
        let mut variables = Vec::new();
        for argument in arguments.iter().take(variable_count) {
            let Expr::Ident(variable) = &argument.expr else {
                return Err(format!("`{name}` must first name its variables"));
            };
            // Of two variables, the first is an index or a key.
            let is_value = variables.len() + 1 == variable_count;
            variables.push((
                variable.clone(),
                if is_value {
                    holder.inner()
                } else {
                    Kind::Any.into()
                },
            ));
        }
        let rounds = if holder.kind == Kind::Optional {
            1
        } else {
            holder.size
        };
        for body in arguments.iter().skip(variable_count) {
            let (_, cost) = self.apart(body, &variables)?;
            self.spend(cost.saturating_mul(rounds));
        }
        Ok(Some(result.into()))
    }
}

/// A pattern or a time that is written out is read along with the rule.
fn wrong_literal(call: &CallExpr) -> Option<String> {
    // In `matches(a, b)` the pattern comes second.
    let position = usize::from(call.func_name == "matches" && call.target.is_none());
    let text = text_of(call.args.get(position)?)?;
    match &*call.func_name {
        "matches" | "find" | "findAll" => Some(format!(
            "Go cannot read its pattern: {}",
            pattern::error(text)?
        )),
        "duration" if !formats::is_go_duration(text) => {
            Some(format!("{text:?} is no duration such as 90s or 1h30m"))
        }
        "timestamp" if !formats::fits("date-time", text) => Some(format!(
            "{text:?} is no timestamp such as 2030-01-01T00:00:00Z"
        )),
        _ => None,
    }
}

fn literal<'a>(value: &LiteralValue) -> Type<'a> {
    match value {
        LiteralValue::Boolean(_) => Kind::Bool.into(),
        LiteralValue::Bytes(_) => Kind::Bytes.into(),
        LiteralValue::Double(_) => Kind::Double.into(),
        LiteralValue::Int(_) => Kind::Int.into(),
        LiteralValue::Null => Kind::Null.into(),
        LiteralValue::String(text) => Type::sized(Kind::Text, text.chars().count() as u64),
        LiteralValue::UInt(_) => Kind::Uint.into(),
    }
}

fn text_of(expression: &IdedExpr) -> Option<&str> {
    match &expression.expr {
        Expr::Literal(LiteralValue::String(text)) => Some(text.inner()),
        _ => None,
    }
}
