package engine_test

import (
	"testing"

	"github.com/runnel-go/runnel/engine"
)

// BenchmarkPointerRecords measures the copies that a program makes, since its functions are not analyzed.
func BenchmarkPointerRecords(b *testing.B) {
	workload(b, func(env *engine.Environment, records int64) *engine.DataStream {
		return env.FromSequence(0, records-1).
			Map(engine.MapFunc(func(n int64) *sample { return &sample{Key: n, Value: 1} })).
			Filter(engine.FilterFunc(func(s *sample) bool { return s.Key%3 == 0 })).
			Map(engine.MapFunc(func(s *sample) int64 { return s.Value }))
	})
}
