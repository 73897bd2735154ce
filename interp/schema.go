package interp

import (
	"github.com/runnel-go/runnel/display"
	"github.com/runnel-go/runnel/engine"
)

func schema(c call) error {
	text, err := engine.InferSchema(pathArgument(c.argument))
	if err != nil {
		return c.errorf("%w", err)
	}
	c.show(display.Text(text))
	return nil
}
