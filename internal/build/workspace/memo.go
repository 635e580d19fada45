package workspace

import "sync"

// Memo does the work for each key once, however many ask at a time. The zero value is ready for use.
type Memo[T any] struct{ results sync.Map }

// Do gives the result of the first work that was given for the key.
func (m *Memo[T]) Do(key string, work func() (T, error)) (T, error) {
	once, _ := m.results.LoadOrStore(key, sync.OnceValues(work))
	return once.(func() (T, error))()
}
