"""Parts of the plan, by family of terms."""
