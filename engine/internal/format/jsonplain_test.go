package format

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/runnel-go/runnel/engine/internal/column"
)

type shouted string

func (s *shouted) MarshalText() ([]byte, error) { return []byte(strings.ToUpper(string(*s))), nil }

func TestJSONOutputAgreesWithEncodingJSON(t *testing.T) {
	type Inner struct{ On bool }
	type plain struct {
		Text  string `json:"the-text"`
		Float float64
		Small int32
		Took  time.Duration
		At    time.Time
		Inner Inner
	}
	values := []any{
		1, "a", struct{}{}, json.Number("12"), shouted("a"), netip.IPv6Loopback(), struct{ Inner }{}, struct{ time.Time }{},
		struct {
			A int `json:"B"`
			B int
		}{1, 2},
		struct {
			A int `json:"a,omitempty"`
			B int `json:"-"`
			C int `json:",string"`
		}{},
		plain{At: time.Date(10_000, 1, 1, 0, 0, 0, 0, time.UTC)},
		plain{At: time.Unix(0, 0).In(time.FixedZone("", 25*3600))},
	}
	for _, f := range []float64{math.NaN(), math.Inf(-1), math.Copysign(0, -1), 1e-6, 9e-7, 1e21, -9e20} {
		values = append(values, plain{Float: f})
	}
	random := rand.New(rand.NewPCG(5, 6))
	pieces := []string{"a", " ", "é", "<", "&", "\x7f", "\"", "\\", "\n", "\xff", "\ufffd", "\u2028", "\u2029", "🙂"}
	for range 2000 {
		values = append(values, plain{
			Text:  pieces[random.IntN(len(pieces))] + pieces[random.IntN(len(pieces))],
			Float: random.NormFloat64() * math.Pow10(random.IntN(40)-15), Small: -random.Int32(), Took: time.Duration(random.Int64()),
			At: time.Unix(0, random.Int64()).In(time.FixedZone("", random.IntN(3)*1800)), Inner: Inner{random.IntN(2) == 0},
		})
	}
	for _, v := range values {
		held := column.New(reflect.TypeOf(v), 1)
		held.Set(0, reflect.ValueOf(v))
		encoder, err := JSONOutput{}.NewEncoder(reflect.TypeOf(v))
		if err != nil {
			t.Fatal(err)
		}
		got, err := encoder.Append([]byte(">"), held.At(0))

		var want strings.Builder
		reference := json.NewEncoder(&want)
		reference.SetEscapeHTML(false)
		if wantErr := reference.Encode(held.Value(0).Addr().Interface()); string(got) != ">"+want.String() || (err == nil) != (wantErr == nil) {
			t.Errorf("got %q, %v; want %q, %v", got, err, want.String(), wantErr)
		}
	}
}
