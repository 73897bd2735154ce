package udf

import (
	"reflect"
	"sync/atomic"

	"github.com/runnel-go/runnel/engine/host"
)

// Failing makes one of the typed loops call a function that also returns an error.
// The function that wrap returns hands that error to check, which leaves the
// loop by a panic, so that loops need no test of their own for each record.
func Failing[F any](loop func(get func(any) F) LoopMaker, wrap func(check func(error)) F) LoopMaker {
	return func(fn reflect.Value, shape host.Shape, stop *atomic.Bool) host.Loop {
		var failure error
		f := wrap(func(err error) {
			if err != nil {
				failure = err
				panic(err)
			}
		})
		run := loop(func(any) F { return f })(fn, shape, stop)
		if run == nil {
			return nil
		}
		return func(c *host.Call) {
			defer func() {
				if failure != nil {
					_ = recover()
					c.Err, failure = failure, nil
				}
			}()
			run(c)
		}
	}
}
