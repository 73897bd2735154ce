package eval

import (
	"bytes"
	"context"
	"encoding/gob"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"runtime"

	"github.com/runnel-go/runnel/engine/host"
	"github.com/runnel-go/runnel/interp/internal/code"
	"github.com/runnel-go/runnel/interp/internal/lower"
	"github.com/runnel-go/runnel/interp/internal/machine"
	"github.com/runnel-go/runnel/interp/internal/native"
	"github.com/runnel-go/runnel/interp/internal/rt"
	"github.com/runnel-go/runnel/interp/internal/ship"
	"github.com/runnel-go/runnel/interp/internal/source"
)

// A worker is this executable again. It checks and lowers the session's cells
// without running them, which gives it the same types and functions, and then
// takes the variables that it needs from a snapshot.

// WorkerCommand is the subcommand that must lead to [Unpack].
const WorkerCommand = "worker"

const shipmentFile = "session.gob"

type shipment struct {
	Cells    []shippedCell
	Values   []byte // a shippedJob
	Compiled []int  // the functions in the plugin, if there is one
}

type shippedCell struct {
	source.Cell
	Reached int // as an offset, since positions depend on cells that failed
}

type shippedJob struct {
	root  any
	loops []shippedLoop
}

type shippedLoop struct {
	function      int
	shape         host.Shape
	method, fails bool
	emits         reflect.Type
}

// Ship implements [host.Shipper].
func (r runner) Ship(root any) (*host.Cargo, error) {
	executable, err := os.Executable()
	if err != nil {
		return nil, err
	}
	loops := r.Loops()
	s, roots, err := r.cell.pack(root, loops)
	if err != nil {
		return nil, err
	}
	var files map[string][]byte
	rt.Current().Await(rt.OnPeer, func(ctx context.Context) { files, err = r.cell.machine.Package(ctx, roots, loops) })
	if err != nil {
		fmt.Fprintf(r.Stderr(), "the job's functions go to the cluster uncompiled: %v\n", err)
	}
	if len(files) == 0 {
		s.Compiled = nil
	}
	var data bytes.Buffer
	err = gob.NewEncoder(&data).Encode(s)
	files[shipmentFile] = data.Bytes()
	return &host.Cargo{Executable: executable, Args: []string{WorkerCommand}, Files: files}, err
}

func (e *Evaluator) pack(root any, loops []native.LoopSpec) (s shipment, roots []code.Callee, err error) {
	if t, outermost := rt.Enter(rt.Read); outermost {
		defer t.Leave()
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	cells := e.checked.Cells()
	if e.running != nil {
		cells = append(cells[:len(cells):len(cells)], e.running)
	}
	for _, cell := range cells {
		s.Cells = append(s.Cells, shippedCell{*cell.Source(), min(cell.Offset(cell.Reached), len(cell.Source().Text))})
	}
	manifest, job := e.lowered.NewManifest(), shippedJob{root: root}
	for _, loop := range loops {
		job.loops = append(job.loops, shippedLoop{manifest.FunctionNumber(loop.Callee.(*machine.Function)), loop.Shape, loop.Method, loop.Fails, loop.Emits})
	}
	s.Values, err = ship.Encode(manifest, job)
	s.Compiled = manifest.Reached()
	return s, functions(manifest, s.Compiled), err
}

func functions(manifest *lower.Manifest, numbers []int) []code.Callee {
	callees := make([]code.Callee, len(numbers))
	for i, number := range numbers {
		callees[i] = manifest.Function(number)
	}
	return callees
}

// Unpack rebuilds what was shipped to the worker whose files are in dir.
func Unpack(dir string, owner Owner) (root any, runner host.Runner, err error) {
	data, err := os.ReadFile(filepath.Join(dir, shipmentFile))
	if err != nil {
		return nil, nil, err
	}
	var s shipment
	if err := gob.NewDecoder(bytes.NewReader(data)).Decode(&s); err != nil {
		return nil, nil, fmt.Errorf("%s is damaged: %w", shipmentFile, err)
	}
	e := newEvaluator(Never)  // a cluster's machines are not expected to have Go
	e.hasEnv = true           // among the cells, if the session had it
	var lowered []*lower.Cell // only these refer to the function literals in their statements
	defer func() { runtime.KeepAlive(lowered) }()
	for _, cell := range s.Cells {
		checked, code, err := e.prepare(Cell{Name: cell.Name, Source: cell.Text})
		if err != nil {
			return nil, nil, err
		}
		checked.Commit(checked.Pos(cell.Reached))
		e.checked.Compact()
		lowered = append(lowered, code)
	}
	manifest := e.lowered.NewManifest()
	job := ship.Decode(manifest, s.Values).(shippedJob)
	if len(s.Compiled) > 0 {
		var loops []native.LoopSpec
		for _, l := range job.loops {
			loops = append(loops, native.LoopSpec{Callee: manifest.Function(l.function), Shape: l.shape, Method: l.method, Fails: l.fails, Emits: l.emits})
		}
		err = e.machine.Preload(dir, functions(manifest, s.Compiled), loops)
	}
	return job.root, cellHost{e, owner}.NewRunner(), err
}
