package plan

import (
	"reflect"

	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/udf"
)

// A Connector is a built-in source or sink, as FromSource or SinkTo is given it.
type Connector struct {
	Sink bool
	// Define completes the node.
	Define func(n *Node, check Checks) error
}

// Checks holds a connector's arguments to the API's rules.
type Checks interface {
	// Elem returns the type of the records that a sink is given.
	Elem() reflect.Type
	// Mapper checks a function from elem to one result.
	Mapper(fn any, elem reflect.Type) (*udf.Func, error)
	// Serializer checks a function from a sink's records to a string or a []byte.
	Serializer(fn any) (*udf.Func, error)
	// Watermarks returns the operator.Watermarks for an engine.WatermarkStrategy.
	Watermarks(strategy any, elem reflect.Type) (flow.Spec, error)
}
