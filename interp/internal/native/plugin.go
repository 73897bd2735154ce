package native

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"reflect"
	"unsafe"

	"github.com/runnel-go/runnel/engine/host"
	"github.com/runnel-go/runnel/interp/internal/abi"
	"github.com/runnel-go/runnel/interp/internal/code"
	"github.com/runnel-go/runnel/interp/internal/rt"
)

// A Plugin is compiled code, linked to the session that asked for it.
type Plugin struct {
	Entries map[code.Callee]*Entry
	Loops   []Loop
	Reached []code.Callee // every function whose code it holds
}

// An Entry leads into one compiled function.
type Entry struct {
	table  unsafe.Pointer
	value  func(table, env unsafe.Pointer, need rt.Access) unsafe.Pointer
	resume reflect.Value
	thunk  func(t *rt.Thread, table, env unsafe.Pointer) // of use only if the function has no parameters or results
}

// Value returns a func value that has captured env.
func (e *Entry) Value(env unsafe.Pointer, need rt.Access) unsafe.Pointer {
	return e.value(e.table, env, need)
}

// Thunk is an [rt.Thunk].
func (e *Entry) Thunk(t *rt.Thread, env unsafe.Pointer) { e.thunk(t, e.table, env) }

// Resume runs the function from its given loop head to its end. State points
// to a struct of the variables that [code.Func.State] lists.
func (e *Entry) Resume(t *rt.Header, state unsafe.Pointer, head int) []reflect.Value {
	return e.resume.Call([]reflect.Value{reflect.ValueOf(t), reflect.ValueOf(e.table), reflect.ValueOf(state), reflect.ValueOf(head)})
}

// A Loop runs a function that has captured env, or a method of *receiver, over a batch.
type Loop func(t *rt.Thread, env, receiver unsafe.Pointer, c *host.Call)

// Build returns the path of a plugin that holds the roots, with all that they
// use, and the loops, whose functions must be among the roots.
func Build(ctx context.Context, roots []code.Callee, loops []LoopSpec) (string, error) {
	return generate(roots, loops).build(ctx)
}

// Compile builds a plugin and loads it.
func Compile(ctx context.Context, world *rt.World, roots []code.Callee, loops []LoopSpec) (*Plugin, error) {
	g := generate(roots, loops)
	path, err := g.build(ctx)
	if err != nil {
		return nil, err
	}
	return g.load(path, world)
}

// Load loads the plugin that another process built and put in dir.
func Load(dir string, world *rt.World, roots []code.Callee, loops []LoopSpec) (*Plugin, error) {
	g := generate(roots, loops)
	path, err := findPlugin(dir, g.hash())
	if err != nil {
		return nil, fmt.Errorf("the compiled code could not be loaded: %w", err)
	}
	return g.load(path, world)
}

func (g *generator) hash() string {
	sum := sha256.Sum256([]byte(hostBuild().String() + g.source("")))
	return hex.EncodeToString(sum[:16])
}

func (g *generator) build(ctx context.Context) (string, error) {
	name := g.hash()
	return build(ctx, name, g.source(rt.CompiledFile+name))
}

func (g *generator) load(path string, world *rt.World) (*Plugin, error) {
	name := g.hash()
	loaded, err := openPlugin(name, path)
	if err != nil {
		return nil, fmt.Errorf("the compiled code could not be loaded: %w", err)
	}
	symbol, err := loaded.Lookup("Exported")
	if err != nil {
		return nil, err
	}
	world.SetSites(rt.CompiledFile+name, g.sites)
	return g.link(symbol.(func() []unsafe.Pointer)()), nil
}

func funcOf[F any](word unsafe.Pointer) F {
	return abi.FromWord(reflect.TypeFor[F](), word).Interface().(F)
}

func (g *generator) link(exported []unsafe.Pointer) *Plugin {
	p := &Plugin{Entries: map[code.Callee]*Entry{}, Reached: g.reached}
	pointer := reflect.TypeFor[unsafe.Pointer]()
	loops, entries := exported[:len(exported)-3*len(g.entries)], exported[len(exported)-3*len(g.entries):]
	for i, word := range loops {
		table := g.buildTable(g.loops[i].Callee)
		loop := funcOf[func(t *rt.Thread, table, env, receiver unsafe.Pointer, c *host.Call)](word)
		p.Loops = append(p.Loops, func(t *rt.Thread, env, receiver unsafe.Pointer, c *host.Call) { loop(t, table, env, receiver, c) })
	}
	for i, f := range g.entries {
		resume := reflect.FuncOf([]reflect.Type{headerType, pointer, pointer, reflect.TypeFor[int]()}, f.Code().Results, false)
		p.Entries[f] = &Entry{
			g.buildTable(f), funcOf[func(_, _ unsafe.Pointer, _ rt.Access) unsafe.Pointer](entries[3*i]),
			abi.FromWord(resume, entries[3*i+1]), funcOf[func(_ *rt.Thread, _, _ unsafe.Pointer)](entries[3*i+2]),
		}
	}
	return p
}
