package rt

import (
	"fmt"
	"runtime"
	"strings"
	"sync"
	"unsafe"

	"github.com/runnel-go/runnel/interp/internal/source"
)

// The real stack is the interpreter's, so cells are shown one with a single
// frame: the innermost place in a cell.
var callerReplacements = map[string]any{
	"runtime.Caller":           caller,
	"runtime.Callers":          callers,
	"runtime.CallersFrames":    func(pcs []uintptr) *runtime.Frames { return &(&frames{pcs: pcs}).Frames },
	"(*runtime.Frames).Next":   func(f *runtime.Frames) (runtime.Frame, bool) { return (*frames)(unsafe.Pointer(f)).next() },
	"runtime.FuncForPC":        funcForPC,
	"runtime.Stack":            func(buffer []byte, _ bool) int { return copy(buffer, stack()) },
	"runtime/debug.Stack":      stack,
	"runtime/debug.PrintStack": func() { Current().Print(string(stack())) },
}

// counters holds the site of each program counter that has been given out.
var counters sync.Map

// counterOf returns a stand-in for a program counter. It is the site's address, which no code has.
func counterOf(site *source.Site) uintptr {
	pc := uintptr(unsafe.Pointer(site))
	counters.LoadOrStore(pc, site)
	return pc
}

func siteOf(pc uintptr) *source.Site {
	stored, _ := counters.Load(pc)
	site, _ := stored.(*source.Site)
	return site
}

func caller(skip int) (pc uintptr, file string, line int, ok bool) {
	site := Current().Site()
	if skip > 0 || site == nil {
		return 0, "", 0, false
	}
	return counterOf(site), site.Cell.Name, site.LineNumber(), true
}

func callers(skip int, pcs []uintptr) int {
	pc, _, _, ok := caller(skip - 1)
	if !ok {
		return 0
	}
	return copy(pcs, []uintptr{pc})
}

// frames is what every *runtime.Frames in a cell points into.
type frames struct {
	runtime.Frames
	pcs []uintptr
}

func (f *frames) next() (frame runtime.Frame, more bool) {
	if len(f.pcs) == 0 {
		return frame, false
	}
	pc := f.pcs[0]
	f.pcs = f.pcs[1:]
	return frameAt(pc), len(f.pcs) > 0
}

func frameAt(pc uintptr) (frame runtime.Frame) {
	if site := siteOf(pc); site != nil {
		return runtime.Frame{PC: pc, File: site.Cell.Name, Line: site.LineNumber()}
	}
	if funcForPC(pc) != nil {
		frame, _ = runtime.CallersFrames([]uintptr{pc}).Next()
	}
	return frame
}

// funcForPC knows nothing of the code that stands in for a cell's.
func funcForPC(pc uintptr) *runtime.Func {
	fn := runtime.FuncForPC(pc)
	if fn == nil {
		return nil
	}
	for _, prefix := range []string{"reflect.", "runnel/", yaegiPath, "github.com/runnel-go/runnel/interp/"} {
		if strings.HasPrefix(fn.Name(), prefix) {
			return nil
		}
	}
	if !strings.Contains(fn.Name(), ".") { // the assembly that a cell's func values and methods start in
		return nil
	}
	return fn
}

func stack() []byte {
	site := Current().Site()
	if site == nil {
		return nil
	}
	return fmt.Appendf(nil, "%s\n%s\n", site, site.Excerpt())
}
