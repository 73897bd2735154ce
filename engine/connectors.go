package engine

import (
	"errors"
	"fmt"
	"math"
	"net"
	"reflect"
	"strconv"

	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/operator"
	"github.com/runnel-go/runnel/engine/internal/plan"
	"github.com/runnel-go/runnel/engine/internal/udf"
)

// checks implements [plan.Checks].
type checks struct {
	*call
	elem reflect.Type // nil for a source
}

func (c checks) connect(connector plan.Connector, n *plan.Node) error {
	switch {
	case connector.Sink && c.elem == nil:
		return errors.New("that is a sink; give it to SinkTo")
	case !connector.Sink && c.elem != nil:
		return errors.New("that is a source; give it to FromSource")
	}
	return connector.Define(n, c)
}

func (c checks) Elem() reflect.Type { return c.elem }

func (c checks) Mapper(fn any, elem reflect.Type) (*udf.Func, error) {
	return c.function(form{[]string{"Map"}, 1, returns, "func(%s) T"}, fn, elem)
}

func (c checks) Serializer(fn any) (*udf.Func, error) {
	parsed, _, err := c.selector(fn, c.elem)
	if err == nil && parsed.Out.Kind() != reflect.String && (parsed.Out.Kind() != reflect.Slice || parsed.Out.Elem().Kind() != reflect.Uint8) {
		err = fmt.Errorf("what is to be sent is %s, but it must be a string or a []byte", udf.TypeName(parsed.Out))
	}
	return parsed, err
}

func (c checks) Watermarks(strategy any, elem reflect.Type) (flow.Spec, error) {
	records := &DataStream{env: CreateLocalEnvironment(), edges: []plan.Input{{From: &plan.Node{Elem: elem}, Elem: elem}}, elem: elem}
	timed := records.AssignTimestampsAndWatermarks(strategy.(WatermarkStrategy))
	if timed.err != nil {
		return nil, timed.err
	}
	return timed.node().Spec, nil
}

func address(host string, port int) (string, error) {
	if port < 1 || port > 65535 {
		return "", fmt.Errorf("the port is %d; it must be from 1 to 65535", port)
	}
	return net.JoinHostPort(host, strconv.Itoa(port)), nil
}

// Replay paces a stream by its timestamps, so that a file plays like a live
// feed: at speed 60, a minute of event time takes a second. A record that is
// behind the latest so far passes at once. Timestamps and watermarks are kept.
func (s *DataStream) Replay(speed float64) *DataStream {
	return newCall("Replay").derive(func(n *plan.Node) error {
		switch {
		case !(speed > 0) || math.IsInf(speed, 1):
			return fmt.Errorf("the speed is %v; it must be positive, and 1 is real time", speed)
		case !n.Timed:
			return errors.New("the records have no timestamps; call AssignTimestampsAndWatermarks first")
		}
		n.Spec, n.Elem, n.Results, n.Detail = operator.Replay{Speed: speed}, s.elem, plan.Inherited, fmt.Sprint(speed, "×")
		n.Extent, n.Serial = max(n.Extent, plan.Unknown), true // one clock for all records
		return nil
	}, s)
}
