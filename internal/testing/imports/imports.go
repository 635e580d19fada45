// Package imports has only a test. It holds the packages to the way of the data:
//
//	project ─ plan ─ engine ─ image ─ checks ─ report ─ output
//	                             └─ publish        └─ compare
package imports
