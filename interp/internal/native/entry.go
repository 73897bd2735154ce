package native

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/runnel-go/runnel/engine/host"
	"github.com/runnel-go/runnel/interp/internal/abi"
	"github.com/runnel-go/runnel/interp/internal/code"
	"github.com/runnel-go/runnel/interp/internal/rt"
)

// The three ways into compiled code: as a func value, in the middle of a loop
// that began in the interpreter, and as a loop over a batch.

func (g *generator) entry(i int, f code.Callee) {
	fn := f.Code()
	enter := g.word(abi.Word(reflect.ValueOf(rt.Enter)), reflect.TypeFor[func(rt.Access) (*rt.Header, bool)]())
	g.printf("func entry%d(u table, %s, need uint8) word {", i, g.params(fn.Params[:1]))
	g.at(nil)
	g.printf("return wordOf(func(%s) (%s) {", g.params(fn.Params[1:]), g.typeList(fn.Results))
	g.printf("t, outermost := %s(need)", enter)
	g.printf("if outermost { defer %s }", g.onThread((*rt.Thread).Leave))
	call := fmt.Sprintf("%s(t, u, %s)", g.name(f), strings.ReplaceAll(strings.Join(code.Names(fn.Params), ", "), "@", ""))
	if len(fn.Results) > 0 {
		call = "return " + call
	}
	g.printf("%s\n})\n}", call)
}

// resume returns the exported word for f's way in at its loop heads.
func (g *generator) resume(i int, f code.Callee) string {
	fn := f.Code()
	var jumps []string
	for _, line := range fn.Lines {
		if line.Op == code.LoopHead {
			jumps = append(jumps, fmt.Sprintf("if head == %d { goto %s }", len(jumps), strings.TrimSuffix(line.Text, "@")))
		}
	}
	if jumps == nil {
		return "nil"
	}
	g.printf("func resume%d(t %s, u table, state word, head int) (%s) {", i, headerType, g.typeList(fn.Results))
	b := g.newBody(fn, "")
	for _, p := range fn.Params {
		g.printf("var %s %s; _ = %[1]s", b.expand(p.Name), p.Type)
	}
	b.declare()
	state := reflect.PointerTo(code.Struct(code.Types(fn.State())...))
	for field, v := range fn.State() {
		g.printf("%s = %s(state).%s", b.expand(v.Name), state, code.Field(field))
	}
	g.printf("%s", strings.Join(jumps, "\n"))
	b.write()
	g.printf("}")
	return fmt.Sprintf("wordOf(resume%d)", i)
}

func (g *generator) loop(n int, spec LoopSpec) {
	fn := spec.Callee.Code()
	g.printf("func loop%d(t %s, u table, env, receiver word, c %s) {", n, headerType, reflect.TypeFor[*host.Call]())
	g.at(nil)
	args, params := []string{"env"}, fn.Params[1:]
	if spec.Method {
		args, params = append(args, fmt.Sprintf("*(*%s)(receiver)", g.typ(params[0].Type))), params[1:]
	}
	for k, role := range spec.Shape.In {
		args = append(args, g.operand(fmt.Sprintf("In[%d]", k), role, params[k].Type, spec.Emits))
	}
	var stores, results []string
	for k, role := range spec.Shape.Out {
		stores = append(stores, g.operand(fmt.Sprintf("Out[%d]", k), role, fn.Results[0], nil)+" = r0")
	}
	g.printf("i := c.I\nfor ; i < c.End; i++ {\nc.I = i")
	g.printf("if t.Signal != 0 { %s }", g.onThread((*rt.Thread).PollBetweenRecords))
	for k, t := range fn.Results {
		results = append(results, fmt.Sprintf("r%d", k))
		g.printf("var r%d %s; _ = r%[1]d", k, t)
	}
	g.inline(spec.Callee, results, args, nil)
	g.at(nil)
	if spec.Fails {
		g.printf("if %s.F0 != nil { c.Err = %[1]s; return }", results[len(results)-1])
	}
	g.printf("%s\n}\nc.I = i\n}", strings.Join(stores, "\n"))
}

// operand writes what an operand needs before the loop, and returns its value for record i.
func (g *generator) operand(field string, role host.Role, t, emits reflect.Type) string {
	name := strings.NewReplacer("[", "", "]", "").Replace(field)
	if role == host.Emit {
		g.printf(`emit := func(v %s) {
			if t.Racing { %[3]s }
			e := c.Emit
			*(*%[1]s)(unsafe.Add(e.Base, e.Len*%[2]d)) = v
			*(*int32)(unsafe.Add(word(e.Origin), e.Len*4)) = int32(c.I)
			if e.Len++; e.Len == e.Cap { e.Full() }
		}`, emits, emits.Size(), g.onThread((*rt.Thread).MustBeCurrent))
		return "wordOf(emit)"
	}
	g.printf("%s := c.%s", name, field)
	address := fmt.Sprintf("unsafe.Add(%s.Base, %[1]s.Stride*uintptr(*(*int32)(unsafe.Add(word(%[1]s.Index), i*4))))", name)
	switch role {
	case host.Address:
		return address
	case host.Column:
		address = fmt.Sprintf("unsafe.Add(%s.Base, i*%d)", name, t.Size())
	case host.Fixed:
		address = name + ".Base"
	}
	return fmt.Sprintf("*(*%s)(%s)", g.typ(t), address)
}
