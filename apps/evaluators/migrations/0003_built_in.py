from typing import Any

from django.db import migrations

from translateeval.core.judge import builtin_prompt

BLEU = {"tokenize": "zh", "smooth_method": "exp", "smooth_value": None, "effective_order": True}
CHRF = {"char_order": 6, "word_order": 0, "beta": 2}


def add_built_in(apps: Any, schema_editor: Any) -> None:
    for name, kind, config in [
        ("SacreBLEU 中文", "sacrebleu_zh", BLEU),
        ("chrF", "sacrebleu_chrf", CHRF),
    ]:
        evaluator = apps.get_model("evaluators.Evaluator").objects.create(name=name, type=kind)
        evaluator.revisions.create(number=1, config=config, default_threshold=20)
    prompt = apps.get_model("evaluators.Prompt").objects.create(
        name=builtin_prompt.NAME, description=builtin_prompt.DESCRIPTION
    )
    prompt.versions.create(
        number=1,
        label="built-in",
        system_template=builtin_prompt.PROMPT.system,
        user_template=builtin_prompt.PROMPT.user,
    )


class Migration(migrations.Migration):
    dependencies = [("evaluators", "0002_immutable")]

    operations = [migrations.RunPython(add_built_in, migrations.RunPython.noop)]
