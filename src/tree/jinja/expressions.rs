//! Evaluates an expression, and notes whatever in it is unknown or a guess.

use std::rc::Rc;

use minijinja::machinery::ast::{self, BinOpKind, CallArg, Expr, UnaryOpKind};

use super::builtins;
use super::run::{BYTES_PER_STEP, DEEPEST, Run};
use super::scopes::Name;
use super::values::Value;
use crate::tree::text::UNKNOWN;

const CHANGING_METHODS: [&str; 10] =
    ["append", "clear", "extend", "insert", "pop", "remove", "reverse", "setdefault", "sort", "update"];

#[derive(Default)]
pub struct Arguments<'a> {
    pub positional: Vec<Value>,
    pub named: Vec<(&'a str, Value)>,
}

impl Arguments<'_> {
    /// The argument for each parameter, which is `Undefined` where none is given. `None` if there are others.
    pub fn bind(&self, parameters: &[&str]) -> Option<Vec<Value>> {
        let mut bound = self.positional.clone();
        bound.extend(std::iter::repeat_n(Value::Undefined, parameters.len().checked_sub(bound.len())?));
        for (name, value) in &self.named {
            bound[parameters.iter().position(|parameter| parameter == name)?] = value.clone();
        }
        Some(bound)
    }

    /// Binding could not tell such an argument from one that is left out.
    pub fn has_undefined(&self) -> bool {
        self.values().any(|value| matches!(value, Value::Undefined))
    }

    fn values(&self) -> impl Iterator<Item = &Value> {
        self.positional.iter().chain(self.named.iter().map(|(_, value)| value))
    }

    fn only_positional(&self) -> Option<&[Value]> {
        self.named.is_empty().then_some(&self.positional)
    }
}

impl<'a> Run<'a> {
    /// The value, and whether nothing unknown had a bearing on it.
    pub fn judged(&mut self, expression: &'a Expr<'a>) -> (Value, bool) {
        let before = self.guesses;
        (self.value(expression), self.guesses == before)
    }

    pub fn value(&mut self, expression: &'a Expr<'a>) -> Value {
        let value = self.deeper(|run| run.evaluate(expression)).unwrap_or(Value::Unknown);
        let text = value.as_str().unwrap_or_default();
        if self.spend(text.len() / BYTES_PER_STEP).is_none() || matches!(value, Value::Unknown) {
            self.note_unknown();
            return Value::Unknown;
        }
        if text.contains(UNKNOWN) {
            self.note_unknown();
        }
        value
    }

    fn evaluate(&mut self, expression: &'a Expr<'a>) -> Option<Value> {
        match expression {
            Expr::Const(constant) => self.constant(constant),
            Expr::Var(variable) => self.read(self.scopes.get(variable.id)?),
            Expr::List(list) => self.collection(&list.items, |items| Some(Value::List(items.into()))),
            Expr::Tuple(tuple) => self.collection(&tuple.items, |items| Some(Value::Tuple(items.into()))),
            Expr::Map(map) => {
                let keys = Vec::from_iter(map.keys.iter().map(|key| self.value(key)));
                let value = self.collection(&map.values, |values| Value::map(keys.into_iter().zip(values)))?;
                Some(self.as_literal_table(value, map.span()))
            }
            Expr::GetAttr(get) => {
                if let Some(name) = self.name_of(expression) {
                    return self.read(name);
                }
                let owner = self.value(&get.expr);
                if matches!(owner, Value::Map(_)) && builtins::is_method_of_maps(get.name) {
                    return None;
                }
                self.item(&owner, &Value::text(get.name))
            }
            Expr::GetItem(get) => {
                let owner = self.value(&get.expr);
                let key = self.value(&get.subscript_expr);
                self.item(&owner, &key)
            }
            Expr::UnaryOp(operation) => match (&operation.op, self.value(&operation.expr)) {
                (UnaryOpKind::Not, value) => Some(Value::Bool(!value.truth()?)),
                (UnaryOpKind::Neg, value) => builtins::operator(BinOpKind::Sub, &Value::Int(0), &value),
            },
            Expr::BinOp(operation) => self.operation(operation),
            Expr::IfExpr(choice) if self.value(&choice.test_expr).truth()? => Some(self.value(&choice.true_expr)),
            Expr::IfExpr(choice) => Some(self.value(choice.false_expr.as_ref()?)),
            Expr::Test(test) if test.args.is_empty() => {
                builtins::test(test.name, &self.value(&test.expr)).map(Value::Bool)
            }
            Expr::Filter(filter) => {
                let value = self.value(filter.expr.as_ref()?);
                let arguments = self.arguments(&filter.args)?;
                let result = builtins::filter(filter.name, &value, arguments.only_positional()?)?;
                if !["default", "d", "length", "count"].contains(&filter.name) {
                    self.spend(value.length().unwrap_or(0))?;
                }
                if ["join", "load_yaml"].contains(&filter.name) {
                    self.weigh(&result, 0)?;
                }
                Some(result)
            }
            Expr::Call(call) => self.call(call),
            Expr::Test(_) | Expr::Slice(_) | Expr::Compare(_) => None,
        }
    }

    fn constant(&self, constant: &ast::Spanned<ast::Const>) -> Option<Value> {
        use minijinja::value::ValueKind;
        let value = &constant.value;
        let code = self.template.code(constant.span());
        // The two parsers read the rarer escapes differently.
        let has_rare_escape = || code.split('\\').skip(1).any(|rest| !rest.starts_with(['n', 't', '\'', '"']));
        match value.kind() {
            ValueKind::String if !has_rare_escape() => value.as_str().map(Value::text),
            ValueKind::Number if value.is_integer() => value.as_i64().map(Value::Int),
            ValueKind::Bool => Some(Value::Bool(value.is_true())),
            ValueKind::None => Some(Value::None),
            _ => None,
        }
    }

    fn read(&mut self, name: Name<'a>) -> Option<Value> {
        match name {
            Name::Value(value) => Some(value),
            Name::Changeable(value, changes) if changes == self.scopes.changes => Some(value),
            Name::Changeable(value, _) | Name::Guess(value) => {
                self.note_unknown();
                Some(value)
            }
            Name::Macro(..) | Name::Module(_) => None,
        }
    }

    /// What a variable, or a name of an imported file, stands for.
    pub fn name_of(&self, expression: &Expr) -> Option<Name<'a>> {
        match expression {
            Expr::Var(variable) => self.scopes.get(variable.id),
            Expr::GetAttr(get) => match (&get.expr, self.name_of(&get.expr)?) {
                (Expr::Var(_), Name::Module(module)) => self.scopes.get_in(module, get.name),
                _ => None,
            },
            _ => None,
        }
    }

    fn collection(&mut self, parts: &'a [Expr<'a>], build: impl FnOnce(Vec<Value>) -> Option<Value>) -> Option<Value> {
        let value = build(parts.iter().map(|part| self.value(part)).collect())?;
        self.weigh(&value, 0)?;
        Some(value)
    }

    /// Charges for all that a new value holds. Its parts are shared, so `[x, x]` in a loop would else double for free.
    pub fn weigh(&mut self, value: &Value, depth: usize) -> Option<()> {
        self.spend(if depth > DEEPEST { usize::MAX } else { 1 + value.as_str().map_or(0, str::len) / BYTES_PER_STEP })?;
        match value {
            Value::List(items) | Value::Tuple(items) => {
                for item in items.iter() {
                    self.weigh(item, depth + 1)?;
                }
            }
            Value::Map(map) => {
                for (key, item) in &map.entries {
                    self.weigh(&key.value(), depth)?;
                    self.weigh(item, depth + 1)?;
                }
            }
            _ => {}
        }
        Some(())
    }

    fn item(&mut self, owner: &Value, key: &Value) -> Option<Value> {
        self.note_row_of_grain(owner, key);
        match builtins::item(owner, key)? {
            Value::Salt(name) if name.starts_with("opts") => self.option(&name),
            found => Some(found),
        }
    }

    fn operation(&mut self, operation: &'a ast::BinOp<'a>) -> Option<Value> {
        let left = self.value(&operation.left);
        if let BinOpKind::ScAnd | BinOpKind::ScOr = operation.op {
            let decides = left.truth()? == matches!(operation.op, BinOpKind::ScOr);
            return Some(if decides { left } else { self.value(&operation.right) });
        }
        let right = self.value(&operation.right);
        if matches!((operation.op, &right), (BinOpKind::In, Value::List(_) | Value::Tuple(_))) {
            self.weigh(&right, 0)?;
        }
        let result = builtins::operator(operation.op, &left, &right)?;
        self.weigh(&result, 0)?;
        Some(result)
    }

    pub fn arguments(&mut self, written: &'a [CallArg<'a>]) -> Option<Arguments<'a>> {
        let mut arguments = Arguments::default();
        for argument in written {
            match argument {
                CallArg::Pos(expression) => arguments.positional.push(self.value(expression)),
                CallArg::Kwarg(name, expression) => arguments.named.push((name, self.value(expression))),
                CallArg::PosSplat(_) | CallArg::KwargSplat(_) => return None,
            }
        }
        Some(arguments)
    }

    pub fn call(&mut self, call: &'a ast::Call<'a>) -> Option<Value> {
        if let Some(Name::Macro(..)) = self.name_of(&call.expr) {
            let mut called = None;
            let output = self.captured(|run| called = run.call_macro(call));
            return called.map(|()| Value::text(&output.text));
        }
        let arguments = self.arguments(&call.args)?;
        let mut method = "";
        let result = match &call.expr {
            Expr::Var(function) if function.id == "range" && self.scopes.get("range").is_none() => {
                self.range(&arguments)
            }
            Expr::GetAttr(get) => {
                method = get.name;
                match self.value(&get.expr) {
                    Value::Salt(name) => self.salt_function(&format!("{name}.{method}"), &arguments, call),
                    owner => self.method(method, &owner, &arguments),
                }
            }
            other => match self.value(other) {
                Value::Salt(name) => self.salt_function(&name, &arguments, call),
                _ => None,
            },
        };
        if result.is_none() && (CHANGING_METHODS.contains(&method) || arguments.values().any(Value::is_collection)) {
            self.scopes.changes += 1;
        }
        result
    }

    fn method(&mut self, name: &str, owner: &Value, arguments: &Arguments) -> Option<Value> {
        match (name, arguments.positional.first()) {
            ("get", Some(key)) => self.note_row_of_grain(owner, key),
            _ => self.spend(owner.length()?)?,
        }
        builtins::method(name, owner, arguments.only_positional()?)
    }

    fn range(&mut self, arguments: &Arguments) -> Option<Value> {
        let range = match arguments.only_positional()? {
            [Value::Int(end)] => 0..*end,
            [Value::Int(start), Value::Int(end)] => *start..*end,
            _ => return None,
        };
        self.spend(range.size_hint().0)?;
        Some(Value::Tuple(Rc::from_iter(range.map(Value::Int))))
    }
}
