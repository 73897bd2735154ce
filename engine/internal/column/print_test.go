package column

import (
	"fmt"
	"math"
	"reflect"
	"testing"
	"time"
)

func TestPrinterAgreesWithFmt(t *testing.T) {
	type plain struct {
		Text  string
		n     int32
		Inner struct{ On, off bool }
		Empty struct{}
		F     float64
	}
	for _, v := range []any{
		"a b", -1, int64(math.MinInt64), 1e21, 1e20, math.Inf(1), time.Second, []int{1}, &plain{},
		plain{Text: "x", n: -7, F: 0.1}, struct{ D, d time.Duration }{1, 2}, struct{ V any }{},
	} {
		c := New(reflect.TypeOf(v), 1)
		c.Set(0, reflect.ValueOf(v))
		if got, want := string(c.Type.Printer()([]byte(">"), c.At(0))), fmt.Sprintf(">%v", v); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
