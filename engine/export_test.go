package engine

// SetBatchSize makes sources read n records at a time from the start, where
// small inputs would otherwise go record by record. 0 restores that.
func (e *Environment) SetBatchSize(n int) *Environment {
	e.config.BatchSize = n
	return e
}

// Environment returns the one that the stream belongs to.
func (s *DataStream) Environment() *Environment { return s.env }
