package effects

// findLiveRegisters returns the registers whose values may be used after the operation at index.
func (f *Function) findLiveRegisters(index int) *set {
	liveIn := make([]set, len(f.successors))
	var result set
	for changed := true; changed; {
		changed = false
		next := len(f.operations) - 1
		for block := len(f.successors) - 1; block >= 0; block-- {
			var live set
			for _, successor := range f.successors[block] {
				live.UnionWith(&liveIn[successor])
			}
			for ; next >= 0 && int(f.operations[next].block) == block; next-- {
				if next == index {
					result.Copy(&live)
				}
				f.operations[next].updateLiveness(&live)
			}
			changed = changed || !live.Equals(&liveIn[block])
			liveIn[block].Copy(&live)
		}
	}
	for _, op := range f.operations {
		// A deferred call uses its operands last of all.
		if op.opcode == opCall && op.call.deferred {
			for _, operand := range op.operands {
				result.Insert(int(operand))
			}
		}
	}
	return &result
}

func (op *operation) updateLiveness(live *set) {
	live.Remove(int(op.result))
	if op.call != nil {
		for _, result := range op.call.results {
			live.Remove(int(result))
		}
	}
	for _, operand := range op.operands {
		live.Insert(int(operand))
	}
}

// findLiveObjects returns the objects that the frame of a site, or one of its callers, can still reach afterwards.
func (s *solver) findLiveObjects(start site) *set {
	var live set
	seen := map[site]bool{start: true}
	for pending := []site{start}; len(pending) > 0; pending = pending[1:] {
		at := pending[0]
		for _, r := range at.findLiveRegisters(at.index).AppendTo(nil) {
			live.UnionWith(&at.sets[r])
		}
		op := at.getOperation()
		if allocated := at.objects[at.index]; allocated != nil && (op.call.model == nil || !op.call.model.emits) {
			// A library may call back more than once.
			live.Insert(allocated.id)
			for _, operand := range op.operands {
				live.UnionWith(&at.sets[operand])
			}
		}
		if op.call.deferred { // it runs after the results are set
			for _, result := range at.results {
				live.UnionWith(&at.sets[result])
			}
		}
		for caller := range at.callers {
			if !seen[caller] {
				seen[caller], pending = true, append(pending, caller)
			}
		}
	}
	return s.findReachable(&live, true)
}
