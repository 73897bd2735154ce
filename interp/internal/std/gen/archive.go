package main

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"go/types"

	"golang.org/x/tools/go/gcexportdata"
)

// archive returns a zip file with two entries for each package: PATH.types and PATH.docs.
// It holds no times and no positions, so the same API gives the same bytes.
func archive(apis []*api) ([]byte, error) {
	var buf bytes.Buffer
	z := zip.NewWriter(&buf)
	for _, a := range apis {
		w, err := z.Create(a.pkg.Path() + ".types")
		if err != nil {
			return nil, err
		}
		a.narrowScope()
		if err := gcexportdata.Write(w, nil, a.pkg); err != nil {
			return nil, err
		}
		if w, err = z.Create(a.pkg.Path() + ".docs"); err != nil {
			return nil, err
		}
		if err := json.NewEncoder(w).Encode(a.docs); err != nil {
			return nil, err
		}
	}
	err := z.Close()
	return buf.Bytes(), err
}

// narrowScope leaves in the package only the members that are the same everywhere. A scope cannot
// forget a name, so the package is replaced in place, which keeps it the owner of its objects.
func (a *api) narrowScope() {
	*a.pkg = *types.NewPackage(a.pkg.Path(), a.pkg.Name())
	for _, obj := range a.members {
		if !a.varying[obj] {
			a.pkg.Scope().Insert(obj)
		}
	}
}
