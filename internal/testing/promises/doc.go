// Package promises has the tests that hold the repository to what it has released: its public surface, the files that
// users have stored, and a Dagger module that loads.
package promises
