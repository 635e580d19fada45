// Package promises has the tests that hold the repository to what it has released: its public surface, the files that
// users have stored, and a Dagger module that loads. With -update they also write what is generated from the code: the
// JSON Schemas and the manual's reference.
package promises
