// Package engine builds and runs stream pipelines in the model, and with the
// names, of Apache Flink's DataStream API.
//
// A pipeline starts at an [Environment]. Each call on a [DataStream] returns a
// new stream and runs nothing; [Environment.Execute], [DataStream.Collect] or
// [DataStream.CollectAsync] runs a job. Streams never change, so one can be
// extended in several ways and run any number of times.
//
// A stream knows the type of its records at run time, and each call checks its
// [Function] against it. In a session a mistake fails the cell at once. In a
// program it is the error of whichever call would have run the stream.
//
// Functions are called through reflection unless a session has compiled them or
// they are wrapped in a typed adapter such as [MapFunc], which is many times faster.
package engine
