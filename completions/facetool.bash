# From `facetool completions bash`.
_facetool() {
  local now=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD-1]} command=facetool word words flags
  if [[ $now == = ]]; then now=; elif [[ $before == = ]]; then before=${COMP_WORDS[COMP_CWORD-2]}; fi
  for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    case "$command $word" in facetool|'facetool detect'|'facetool align-aam'|'facetool snake'|'facetool matte'|'facetool track'|'facetool reenact'|'facetool crop'|'facetool draw'|'facetool export'|'facetool eval'|'facetool train'|'facetool train aam'|'facetool train asm'|'facetool train combined'|'facetool train mtcnn'|'facetool train rlms'|'facetool modes'|'facetool models'|'facetool models get'|'facetool models import'|'facetool models list'|'facetool info'|'facetool schema'|'facetool completions'|'facetool man') command+=" $word" ;; esac
  done
  case $command in
    facetool)
      words='detect align-aam snake matte track reenact crop draw export eval train modes models info schema completions man' flags='--version -h --help'
      ;;
    'facetool detect')
      words='' flags='-o --output --face --model --min-face --factor --thresholds --quarter-turns --root --start --end --stride --resume --shard --cluster -j --jobs --backend -q --quiet -h --help'
      case $before in --backend) words='cpu gpu' ;; esac
      ;;
    'facetool align-aam')
      words='' flags='-o --output --model --method --variant --init --iterations --smooth --no-smooth --face --detector --min-face --factor --thresholds --quarter-turns --root --start --end --stride --resume --shard --cluster -j --jobs --backend -q --quiet -h --help'
      case $before in --method) words='aam asm rlms combined' ;; esac
      case $before in --variant) words='project-out alternating' ;; esac
      case $before in --backend) words='cpu gpu' ;; esac
      ;;
    'facetool snake')
      words='' flags='-o --output --init --method --mask --svg --animation --curve --tension --rigidity --edge --line --termination --region --balloon --force --spring --repel --sigma --levels --points --iterations --face --detector --min-face --factor --thresholds --quarter-turns --root --start --end --stride --resume --shard --cluster -j --jobs --backend -q --quiet -h --help'
      case $before in --method) words='snake level-set' ;; esac
      case $before in --curve) words='closed open fixed' ;; esac
      case $before in --force) words='gvf gradient' ;; esac
      case $before in --backend) words='cpu gpu' ;; esac
      ;;
    'facetool matte')
      words='' flags='-o --output --alpha --alpha-format --save-trimap --background --format --trimap --scribbles --mask --band --radius --epsilon --solver --model --face --detector --min-face --factor --thresholds --quarter-turns --root --start --end --stride --resume --shard --cluster -j --jobs --backend -q --quiet -h --help'
      case $before in --alpha-format) words='8 16 npz' ;; esac
      case $before in --format) words='png jpg webp tif' ;; esac
      case $before in --solver) words='auto direct multigrid' ;; esac
      case $before in --backend) words='cpu gpu' ;; esac
      ;;
    'facetool track')
      words='' flags='-o --output --mesh --model --focal --dense --landmarks-only --landmark-model --face --detector --min-face --factor --thresholds --quarter-turns --root --start --end --stride -j --jobs --backend -q --quiet -h --help'
      case $before in --backend) words='cpu gpu' ;; esac
      ;;
    'facetool reenact')
      words='' flags='--source --target -o --output --strength --regions --sound --side-by-side --duration --fps --format --face --source-face --source-video --target-video --root --model --landmark-model --detector --min-face --factor --thresholds --quarter-turns -j --jobs --backend -q --quiet -h --help'
      case $before in --sound) words='source target none' ;; esac
      case $before in --format) words='png jpg webp tif' ;; esac
      case $before in --backend) words='cpu gpu' ;; esac
      ;;
    'facetool crop')
      words='' flags='-o --output --size --margin --align --pad --warp --format --landmark-model --face --detector --min-face --factor --thresholds --quarter-turns --root --start --end --stride --resume --shard --cluster -j --jobs --backend -q --quiet -h --help'
      case $before in --align) words='keypoints box shape' ;; esac
      case $before in --pad) words='black edge' ;; esac
      case $before in --warp) words='affine tps' ;; esac
      case $before in --format) words='png jpg webp tif' ;; esac
      case $before in --backend) words='cpu gpu' ;; esac
      ;;
    'facetool draw')
      words='' flags='-o --output --format --textured --clay --face-model --face --detector --min-face --factor --thresholds --quarter-turns --root --start --end --stride --resume --shard --cluster -j --jobs --backend -q --quiet -h --help'
      case $before in --format) words='png jpg webp tif' ;; esac
      case $before in --backend) words='cpu gpu' ;; esac
      ;;
    'facetool export')
      words='' flags='-o --output --format --landmark-model --face --detector --min-face --factor --thresholds --quarter-turns --root --start --end --stride --resume --shard --cluster -j --jobs --backend -q --quiet -h --help'
      case $before in --format) words='csv jsonl json npz pts' ;; esac
      case $before in --backend) words='cpu gpu' ;; esac
      ;;
    'facetool eval')
      words='' flags='--truth -o --output --iou --plot --landmark-model --detector --min-face --factor --thresholds --quarter-turns --root --start --end --stride -j --jobs --backend -q --quiet -h --help'
      case $before in --backend) words='cpu gpu' ;; esac
      ;;
    'facetool train')
      words='aam asm combined mtcnn rlms' flags='-h --help'
      ;;
    'facetool train aam')
      words='' flags='-o --output --root --features --holistic --patches --warp --steps --seed -j --jobs --backend -q --quiet -h --help'
      case $before in --features) words='hog intensity' ;; esac
      case $before in --warp) words='affine tps' ;; esac
      case $before in --backend) words='cpu gpu' ;; esac
      ;;
    'facetool train asm')
      words='' flags='-o --output --root --features --holistic --patches --warp --steps --seed -j --jobs --backend -q --quiet -h --help'
      case $before in --features) words='hog intensity' ;; esac
      case $before in --warp) words='affine tps' ;; esac
      case $before in --backend) words='cpu gpu' ;; esac
      ;;
    'facetool train combined')
      words='' flags='-o --output --root --features --holistic --patches --warp --steps --seed -j --jobs --backend -q --quiet -h --help'
      case $before in --features) words='hog intensity' ;; esac
      case $before in --warp) words='affine tps' ;; esac
      case $before in --backend) words='cpu gpu' ;; esac
      ;;
    'facetool train mtcnn')
      words='' flags='-o --output --root --teacher --from --altered --samples --hard-mining --learning-rate --seed --resume --restart -j --jobs --backend -q --quiet -h --help'
      case $before in --backend) words='cpu gpu' ;; esac
      ;;
    'facetool train rlms')
      words='' flags='-o --output --root --features --holistic --patches --warp --steps --seed -j --jobs --backend -q --quiet -h --help'
      case $before in --features) words='hog intensity' ;; esac
      case $before in --warp) words='affine tps' ;; esac
      case $before in --backend) words='cpu gpu' ;; esac
      ;;
    'facetool modes')
      words='' flags='-o --output --model --count --instance --size -h --help'
      ;;
    'facetool models')
      words='get import list' flags='-h --help'
      ;;
    'facetool models get')
      words='zhang2016 ict' flags='--from --force -h --help'
      ;;
    'facetool models import')
      words='' flags='--name --force -h --help'
      ;;
    'facetool models list')
      words='' flags='-h --help'
      ;;
    'facetool info')
      words='' flags='-h --help'
      ;;
    'facetool schema')
      words='' flags='-h --help'
      ;;
    'facetool completions')
      words='bash zsh fish' flags='-h --help'
      ;;
    'facetool man')
      words='' flags='-o --output -h --help'
      ;;
  esac
  [[ $now == -* ]] && words=$flags
  COMPREPLY=($(compgen -W "$words" -- "$now"))
}
complete -o default -F _facetool facetool
