"""Starting values for well-known servers. Prices change too often to be among them."""

from typing import Any

PRESETS: dict[str, dict[str, Any]] = {
    "OpenAI": {
        "base_url": "https://api.openai.com/v1",
        "model": "gpt-4.1-mini",
        "max_tokens_field": "max_completion_tokens",
        "response_format": "json_schema",
    },
    "DeepSeek": {
        "base_url": "https://api.deepseek.com/v1",
        "model": "deepseek-chat",
        # A request may wait for minutes when the service is busy.
        "timeout_seconds": 300,
        "currency": "CNY",
    },
    "DashScope": {
        "base_url": "https://dashscope.aliyuncs.com/compatible-mode/v1",
        "model": "qwen-plus",
        "extra_body": {"enable_thinking": False},
        "currency": "CNY",
    },
    "vLLM": {
        # Not vLLM's own default port, 8000, which is also this product's.
        "base_url": "http://localhost:8001/v1",
        "model": "Qwen/Qwen3-8B",
        "concurrency": 32,
        "response_format": "json_schema",
        "extra_body": {"chat_template_kwargs": {"enable_thinking": False}},
    },
    "Ollama": {
        "base_url": "http://localhost:11434/v1",
        "model": "qwen2.5:7b",
        "concurrency": 2,
        "timeout_seconds": 300,
    },
}
