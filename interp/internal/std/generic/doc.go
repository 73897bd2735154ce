// Package generic holds, one package below it for each, twins of the standard library's generic functions.
//
// Their source is embedded and instantiated for a cell's types, so it keeps to a few rules: it imports only the
// standard library, coro and jsonany, and declares only functions and types without methods. A twin has the type parameters,
// signature, results, capacities and panics of its original, whose documentation applies. The twin of a
// method T.M is the function TM.
package generic
