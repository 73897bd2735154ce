package operator

import (
	"fmt"

	"github.com/runnel-go/runnel/engine/internal/column"
	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/udf"
)

// A Consumer is a sink made of an engine function.
type Consumer func(b *flow.Batch)

// Process implements [flow.Operator].
func (c Consumer) Process(_ int, b *flow.Batch) {
	if b.Len > 0 {
		c(b)
	}
}

// Finish implements [flow.Operator].
func (Consumer) Finish() {}

// Sink calls a function for each record.
type Sink struct{ Func *udf.Func }

// New implements [flow.Spec].
func (k Sink) New(s *flow.Subtask) flow.Operator {
	call := s.Bind(k.Func, oneColumn, nil)
	invoke := Consumer(func(b *flow.Batch) {
		call.Arg(0, b.Values, nil)
		call.Run(0, b.Len)
	})
	if k.Func.Object != nil {
		rich := s.Rich(k.Func.Object)
		if prepare := rich.Method("PrepareCommit"); prepare != nil {
			return &committingSink{Consumer: invoke, sub: s, prepare: prepare, commit: rich.Method("Commit")}
		}
	}
	return invoke
}

// Print writes each record on a line, after Flink's prefix.
type Print struct {
	Label  string
	Stderr bool
}

// New implements [flow.Spec].
func (p Print) New(s *flow.Subtask) flow.Operator {
	prefix := p.Label
	if s.Parallelism > 1 {
		if prefix != "" {
			prefix += ":"
		}
		prefix += fmt.Sprint(s.Index + 1)
	}
	if prefix != "" {
		prefix += "> "
	}
	w := s.Job().Runner.Stdout()
	if p.Stderr {
		w = s.Job().Runner.Stderr()
	}
	var text []byte
	var printed *column.Type
	var printer column.Printer
	return Consumer(func(b *flow.Batch) {
		text = text[:0]
		if b.Values.Type != printed {
			printed, printer = b.Values.Type, b.Values.Type.Printer()
		}
		for i := range b.Len {
			text = append(printer(append(text, prefix...), b.Values.At(i)), '\n')
		}
		s.Thread.Check()
		if _, err := w.Write(text); err != nil {
			s.Fail(err)
		}
	})
}
